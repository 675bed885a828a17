#pragma once

#include "vulkan/device_features.h"
#include "vulkan/matrix.h"

// How a matmul is divided among workgroups and threads.
namespace shohin::vulkan {

// A choice of shader and of its specialization constants, which shaders/constants.h describes. Tuning files store its
// name().
struct TileConfig {
  enum class Method : uint8_t { kThreads, kLut, kCoopmatGemv, kCoopmatGemm };

  Method method = Method::kThreads;
  size_t threads = 0;
  size_t tile = 0;
  size_t tokens = 0;
  size_t lanes = 0;
  size_t step = 0;  // STEP for kCoopmatGemm, and IN_FLIGHT for kThreads and kLut.

  std::string name() const;
};

// One matmul for a bucket of batch sizes. `family` is the tier whose kernels multiply low-bit weights.
struct MatmulOp {
  const Matrix& matrix;
  size_t num_tokens = 0;
  size_t output_stride = 0;
  Tier family = Tier::kPortable;
};

// Returns the tile configs that are worth trying and fit this matmul and device. Without tuning, the first is used.
std::vector<TileConfig> tile_configs_for(const MatmulOp& matmul, const DeviceFeatures& features);

Kernel matmul_kernel(const MatmulOp& matmul, const TileConfig& config, size_t forms, const DeviceFeatures& features);

}  // namespace shohin::vulkan
