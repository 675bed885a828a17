#pragma once

#include <span>

#include "runtime/placement.h"

namespace shohin {

// What one block costs in a decode step.
struct SublayerCost {
  double cpu_seconds = 0;
  double gpu_seconds = 0;
  size_t gpu_bytes = 0;
};

// The places that make a step shortest with at most `gpu_bytes` on the GPU. Each run of blocks there costs a round
// trip. Plans whose memory differs by under a thousandth of that count as equally large.
std::vector<Place> fastest_places(std::span<const SublayerCost> sublayers, double round_trip_seconds, size_t gpu_bytes);

}  // namespace shohin
