#pragma once

#include "vulkan/device_features.h"
#include "vulkan/matrix.h"

// How products are cut into workgroups and threads.
namespace shohin::vulkan {

// The fields are the constants of shaders/matmul.glsl.
struct TileConfig {
  enum class Method : uint8_t { kThreads, kLut, kCoopmatGemv, kCoopmatGemm };

  Method method = Method::kThreads;
  size_t threads = 0;
  size_t tile = 0;
  size_t tokens = 0;
  size_t lanes = 0;
  size_t step = 0;  // Units in flight, or for tiles the columns between barriers.

  std::string name() const;
};

// One product of a batch. `family` is the tier whose kernels multiply its low-bit matrices.
struct MatmulOp {
  const Matrix& matrix;
  size_t num_tokens = 0;
  size_t output_stride = 0;
  Tier family = Tier::kPortable;
};

// The shapes worth trying that fit this product and device. The first is the choice without tuning.
std::vector<TileConfig> tile_configs_for(const MatmulOp& matmul, const DeviceFeatures& features);

Kernel matmul_kernel(const MatmulOp& matmul, const TileConfig& config, size_t forms, const DeviceFeatures& features);

}  // namespace shohin::vulkan
