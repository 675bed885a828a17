#pragma once

#include "vulkan/pipelines.h"

namespace shohin::vulkan {

// What kernels may count on: the device's features, as far as the tier and exact mode let them be used.
struct DeviceFeatures {
  Tier vector_tier = Tier::kPortable;  // For products without matrices.
  size_t subgroup = 0;
  size_t matrix_side = 0;
  size_t quarters = 0;  // See shaders/low_bit_fragments.glsl.
  size_t shared_bytes = 0;
  bool exact = false;

  bool weights_in_registers() const { return quarters != 0; }
  // The kernel with the constants of shaders/cooperative.glsl.
  Kernel cooperative(const Kernel& kernel) const;
};

// Loads `matrix` as a cooperative matrix, and writes the elements that each thread holds to `held`.
Dispatch fragment_probe_dispatch(const DeviceFeatures& features, const Region& matrix, const Region& held);

DeviceFeatures find_device_features(const Target& target, bool exact, const Device& device, Pipelines& pipelines,
                                    const Transfer& transfer, ThreadPool& pool);

}  // namespace shohin::vulkan
