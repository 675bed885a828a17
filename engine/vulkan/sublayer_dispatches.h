#pragma once

#include "vulkan/device_model.h"
#include "vulkan/tile_config.h"

namespace shohin::vulkan {

// The kernels for one bucket of batch sizes.
struct KernelChoice {
  size_t rows = 0;
  Family family = Family::kPortable;
  // Picks a tile config, given a matmul's name and the configs that fit it.
  std::function<TileConfig(const std::string&, std::span<const TileConfig>)> pick;
};

// What the mixers' kernels depend on, besides the size of the batch. mixer_dispatches.h describes both.
struct MixerPlan {
  size_t attention_slices = 1;
  bool short_segments = false;
};

// Returns the dispatches of one sublayer, which runs as a part of `range`. In a small batch each kernel writes the
// operand of the next, even across sublayers. That leaves five dependent dispatches in a DeltaNet layer and seven in an
// attention layer. Each rotated operand takes one more.
std::vector<Dispatch> sublayer_dispatches(const DeviceModel& device_model, size_t index, SublayerRange range,
                                          const KernelChoice& choice, const MixerPlan& plan = {});

// The first copies a batch from the staging buffers to the device. The second copies the residual stream back.
Dispatch fetch_batch(const DeviceModel& device_model, size_t rows);
Dispatch return_residual(const DeviceModel& device_model, size_t rows);

}  // namespace shohin::vulkan
