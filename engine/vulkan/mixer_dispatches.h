#pragma once

#include "vulkan/device_model.h"

// The dispatches of attention and DeltaNet between their input and output matmuls. `rows` is the batch size's bucket.
namespace shohin::vulkan {

QueryTile query_tile(const MixerContext& context, size_t rows);

// `short_segments` says that a large batch has many sequences with few tokens each. Moving their states is then most of
// the work, and the kernel for small batches does that faster.
std::vector<Dispatch> deltanet_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                          size_t rows, const Destination& destination, bool short_segments = false);
// The scores take `slices` dispatches, each over a part of the KV cache.
std::vector<Dispatch> attention_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                           size_t rows, const Destination& destination, size_t slices);

}  // namespace shohin::vulkan
