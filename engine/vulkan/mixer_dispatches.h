#pragma once

#include "vulkan/device_model.h"

// The dispatches of attention and DeltaNet between their input and output matmuls. `rows` is the batch size's bucket.
namespace shohin::vulkan {

QueryTile query_tile(const MixerContext& context, size_t rows);

std::vector<Dispatch> deltanet_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                          size_t rows, const Destination& destination);
std::vector<Dispatch> attention_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                           size_t rows, const Destination& destination);

}  // namespace shohin::vulkan
