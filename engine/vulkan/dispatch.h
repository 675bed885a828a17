#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "shaders/constants.h"
#include "vulkan/buffer.h"

namespace shohin::vulkan {

// The values of specialization constants, by their ids in shaders/constants.h.
using Constants = std::map<uint32_t, size_t>;

// A shader with its specialization constants. Each kernel is compiled into one pipeline.
struct Kernel {
  std::string_view shader;
  Constants constants;
  size_t subgroup = 0;  // The size that it depends on, if any.

  Kernel with(const Constants& more) const {
    Kernel kernel = *this;
    for (const auto& [id, value] : more) kernel.constants[id] = value;
    return kernel;
  }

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
