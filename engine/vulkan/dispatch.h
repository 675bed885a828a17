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
  size_t subgroup = 0;  // The subgroup size that the shader requires, or 0 for any.

  Kernel with(const Constants& more) const {
    Kernel kernel = *this;
    for (const auto& [id, value] : more) kernel.constants[id] = value;
    return kernel;
  }

  bool operator<(const Kernel& other) const {
    return std::tie(shader, constants) < std::tie(other.shader, other.constants);
  }
};

// Returns the name under which profiles show and store a shader. Stored runs are compared by this name, so it stays the
// same when a shader's file is renamed.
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

// The bytes that a dispatch moves and the weights that it multiplies, for profiles and for the size of submissions.
struct Work {
  size_t bytes = 0;
  size_t bytes_per_sequence = 0;
  size_t bytes_per_position = 0;
  size_t weights = 0;
  double attention_share = 0;  // The part of one layer's attention scores that it computes.
};

struct Dispatch {
  // Whether the next dispatch waits for this one, may overlap it, or waits and also reads its grid from the results.
  enum class Next : uint8_t { kWaits, kRunsBeside, kReadsGrids };

  Kernel kernel;
  ArgumentBytes arguments{};
  Grid grid{};
  Region indirect_grid;  // If not empty, the device reads the grid from here and ignores `grid`.
  Next next = Next::kWaits;
  std::string name;     // Its role in the model. Matmuls of one name have the same shape and type.
  std::string variant;  // The name of a matmul's tile config. Empty for other kernels.
  Work work;
};

}  // namespace shohin::vulkan
