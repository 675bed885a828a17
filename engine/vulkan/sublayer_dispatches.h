#pragma once

#include "vulkan/device_model.h"
#include "vulkan/tile_config.h"

namespace shohin::vulkan {

// The kernels for one bucket of batch sizes.
struct KernelChoice {
  size_t rows = 0;
  Tier family = Tier::kPortable;
  // Given a product's name and the shapes that fit it.
  std::function<TileConfig(const std::string&, std::span<const TileConfig>)> pick;
};

// The dispatches of one block, which runs as a part of `range`. In a small batch each kernel writes the operand of the
// next, across blocks too, which leaves five dependent dispatches in a DeltaNet layer and seven in an attention layer.
// A rotated operand takes one more.
std::vector<Dispatch> sublayer_dispatches(const DeviceModel& device_model, size_t index, SublayerRange range,
                                          const KernelChoice& choice);

// From the mailbox, before a run, and the residual stream back to it.
Dispatch fetch_batch(const DeviceModel& device_model, size_t rows);
Dispatch return_residual(const DeviceModel& device_model, size_t rows);

}  // namespace shohin::vulkan
