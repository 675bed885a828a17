#pragma once

#include <array>
#include <string>
#include <vector>

#include "vulkan/buffer.h"

namespace shohin::vulkan {

// A shader with its specialization constants, whose ids are their places in the list. The first is the workgroup size.
struct Kernel {
  std::string_view shader;
  std::vector<size_t> constants;
  size_t subgroup = 0;  // The size that it depends on, if any.

  bool operator<(const Kernel& other) const {
    return std::tie(shader, constants) < std::tie(other.shader, other.constants);
  }
};

// The name under which profiles show and store a shader. Stored runs are compared by it, so it outlives a renaming.
inline std::string profile_name(std::string_view shader) {
  static constexpr std::pair<std::string_view, std::string_view> kStoredNames[] = {
      {"flash_attention_coopmat", "attention_matrix"},
      {"gemm_coopmat", "product_matrix_tiles"},
      {"gemv_coopmat", "product_matrix_lanes"},
      {"gemv_lut", "product_tables"},
      {"matmul_dequantize", "product_conventional"},
      {"matmul_f32", "product_portable"},
      {"matmul_int8", "product_dot"},
      {"rope_kv_store", "attention_store"},
      {"top_k", "shortlist"},
  };
  for (const auto& [file, stored] : kStoredNames) {
    if (file == shader) return std::string(stored);
  }
  return std::string(shader);
}

using Grid = std::array<size_t, 3>;
using ArgumentBytes = std::array<uint8_t, 128>;

template <class Arguments>
ArgumentBytes packed(const Arguments& arguments) {
  static_assert(sizeof arguments <= sizeof(ArgumentBytes));
  ArgumentBytes bytes{};
  std::memcpy(bytes.data(), &arguments, sizeof arguments);
  return bytes;
}

// What a dispatch moves and computes, for profiles.
struct Work {
  size_t bytes = 0;
  size_t bytes_per_sequence = 0;
  size_t bytes_per_position = 0;
  size_t weights = 0;
};

struct Dispatch {
  enum class Next : uint8_t { kWaits, kRunsBeside, kReadsGrids };

  Kernel kernel;
  ArgumentBytes arguments{};
  Grid grid{};
  Region indirect_grid;  // In place of `grid`, unless it is empty.
  Next next = Next::kWaits;
  std::string name;     // Its role. Products of one name have one size and type.
  std::string variant;  // Of a product.
  Work work;
};

}  // namespace shohin::vulkan
