#pragma once

#include "vulkan/pipelines.h"

namespace shohin::vulkan {

// The device's features that kernels may use, as limited by the tier and by exact mode.
struct DeviceFeatures {
  Tier vector_tier = Tier::kPortable;  // The tier of the matmuls that use no cooperative matrices.
  size_t subgroup = 0;
  size_t matrix_side = 0;
  size_t quarters = 0;           // QUARTERS in shaders/cooperative.glsl.
  bool narrow_matrices = false;  // Whether shaders/narrow.glsl gives the right sums, even of subnormal numbers.
  size_t shared_bytes = 0;
  bool exact = false;

  bool weights_in_registers() const { return quarters != 0; }
  // Adds the constants and the subgroup size that a shader with cooperative matrices needs.
  Kernel cooperative(const Kernel& kernel) const;
};

// Loads `matrix` as a cooperative matrix, and writes the elements that each thread holds to `held`.
Dispatch fragment_probe_dispatch(const DeviceFeatures& features, const Region& matrix, const Region& held);

// Multiplies once by shaders/narrow.glsl. Each region has every thread's own elements, one thread after another.
Dispatch narrow_probe_dispatch(const DeviceFeatures& features, const Region& weights, const Region& tokens,
                               const Region& sums);

DeviceFeatures find_device_features(const Target& target, bool exact, const Device& device, Pipelines& pipelines,
                                    const Transfer& transfer, ThreadPool& pool);

}  // namespace shohin::vulkan
