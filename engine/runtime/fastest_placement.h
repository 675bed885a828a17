#pragma once

#include <span>

#include "runtime/placement.h"

namespace shohin {

// The cost of one sublayer in a decode step.
struct SublayerCost {
  double cpu_seconds = 0;
  double gpu_seconds = 0;
  size_t gpu_bytes = 0;
};

// Returns the placement with the shortest decode step among those that put at most `gpu_bytes` on the GPU. Each run of
// consecutive sublayers on the GPU costs one host-device round trip. To bound the search, memory sizes are compared in
// steps of a thousandth of `gpu_bytes`.
std::vector<Place> fastest_places(std::span<const SublayerCost> sublayers, double round_trip_seconds, size_t gpu_bytes);

}  // namespace shohin
