#include "runtime/fastest_placement.h"

#include <algorithm>

namespace shohin {
namespace {

constexpr size_t kMemorySteps = 1000;

// A placement of the first few sublayers. Dynamic programming extends these by one sublayer at a time.
struct Beginning {
  size_t bytes = 0;
  double seconds = 0;
  std::vector<Place> places;
};

// Drops each partial placement that is no faster than one with less GPU memory, since it cannot lead to the best
// result.
std::vector<Beginning> undominated(std::vector<Beginning> all, size_t memory_step) {
  std::ranges::sort(all, {}, [memory_step](const Beginning& b) { return std::pair(b.bytes / memory_step, b.seconds); });
  std::vector<Beginning> kept;
  for (Beginning& beginning : all) {
    if (kept.empty() || beginning.seconds < kept.back().seconds) kept.push_back(std::move(beginning));
  }
  return kept;
}

}  // namespace

std::vector<Place> fastest_places(std::span<const SublayerCost> sublayers, double round_trip_seconds,
                                  size_t gpu_bytes) {
  std::vector<Beginning> ending_on_cpu(1);
  std::vector<Beginning> ending_on_gpu;
  for (const SublayerCost& sublayer : sublayers) {
    const auto extended = [&](Place place, size_t bytes, double after_cpu, double after_gpu) {
      std::vector<Beginning> longer;
      for (const auto& [shorter, seconds] : {std::pair(&ending_on_cpu, after_cpu), {&ending_on_gpu, after_gpu}}) {
        for (const Beginning& beginning : *shorter) {
          if (bytes > gpu_bytes - beginning.bytes) continue;
          longer.push_back({beginning.bytes + bytes, beginning.seconds + seconds, beginning.places});
          longer.back().places.push_back(place);
        }
      }
      return undominated(std::move(longer), gpu_bytes / kMemorySteps + 1);
    };
    std::vector<Beginning> on_cpu = extended(Place::kCpu, 0, sublayer.cpu_seconds, sublayer.cpu_seconds);
    ending_on_gpu =
        extended(Place::kGpu, sublayer.gpu_bytes, round_trip_seconds + sublayer.gpu_seconds, sublayer.gpu_seconds);
    ending_on_cpu = std::move(on_cpu);
  }
  ending_on_cpu.insert(ending_on_cpu.end(), ending_on_gpu.begin(), ending_on_gpu.end());
  return std::ranges::min_element(ending_on_cpu, {}, &Beginning::seconds)->places;
}

}  // namespace shohin
