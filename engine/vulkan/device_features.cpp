#include "vulkan/device_features.h"

#include "platform/fp16.h"

namespace shohin::vulkan {
namespace {

constexpr size_t kPortableSharedBytes = 32768;

// Finds out whether each thread holds the elements of a cooperative matrix that shaders/low_bit_fragments.glsl can
// unpack in registers. Returns that file's QUARTERS, which is 0 if it does not.
size_t probe_quarters(const DeviceFeatures& features, const Device& device, Pipelines& pipelines,
                      const Transfer& transfer, ThreadPool& pool) {
  constexpr size_t kSide = 16;
  constexpr size_t kThreads = 32;
  if (features.subgroup != kThreads || features.matrix_side != kSide) return 0;
  const Region matrix = transfer.staging().part(0, kSide * kSide * sizeof(uint16_t));
  const Region held = transfer.staging().part(matrix.size, kThreads * kSide * sizeof(float));
  for (size_t i = 0; i < kSide * kSide; ++i) store_unaligned(matrix.host + 2 * i, float_to_fp16(static_cast<float>(i)));
  const Dispatch probe = fragment_probe_dispatch(features, matrix, held);
  pipelines.compile({&probe, 1}, pool);
  device.run_once([&](VkCommandBuffer commands) { pipelines.record(commands, probe); });
  const auto index_of = [&held](size_t thread, size_t element) {
    return load_unaligned<float>(held.host + (thread * kSide + element) * sizeof(float));
  };
  size_t quarters = 0;
  for (size_t element = 0; element < kSide && index_of(0, element) >= 0; ++element) {
    const auto corner = static_cast<size_t>(index_of(0, element / 2 * 2));
    const size_t lower = corner / (8 * kSide);
    const size_t right = corner % kSide / 8;
    for (size_t thread = 0; thread < kThreads; ++thread) {
      const size_t wanted = (8 * lower + thread / 4) * kSide + 8 * right + thread % 4 * 2 + element % 2;
      if (index_of(thread, element) != static_cast<float>(wanted)) return 0;
    }
    quarters |= (lower | (right << 1)) << (element / 2 * 2);
  }
  return quarters;
}

}  // namespace

Kernel DeviceFeatures::cooperative(const Kernel& kernel) const {
  Kernel result =
      kernel.with({{glsl::QUARTERS_ID, quarters}, {glsl::SUBGROUP_ID, subgroup}, {glsl::SIDE_ID, matrix_side}});
  result.subgroup = subgroup;
  return result;
}

Dispatch fragment_probe_dispatch(const DeviceFeatures& features, const Region& matrix, const Region& held) {
  return {features.cooperative({"fragment_probe", {{glsl::THREADS_ID, features.subgroup}}}),
          packed(std::array{matrix.address, held.address}),
          {1, 1, 1}};
}

DeviceFeatures find_device_features(const Target& target, bool exact, const Device& device, Pipelines& pipelines,
                                    const Transfer& transfer, ThreadPool& pool) {
  const DeviceInfo& info = target.device;
  if (target.tier == Tier::kPortable) return {.shared_bytes = kPortableSharedBytes, .exact = exact};
  const bool dot = !exact && (target.tier == Tier::kDot || info.fast_integer_dot);
  DeviceFeatures features{.vector_tier = dot ? Tier::kDot : Tier::kPortable,
                          .subgroup = info.subgroup,
                          .matrix_side = !exact && target.tier == Tier::kMatrix ? info.matrix_side : 0,
                          .shared_bytes = info.shared_bytes,
                          .exact = exact};
  features.quarters = probe_quarters(features, device, pipelines, transfer, pool);
  return features;
}

}  // namespace shohin::vulkan
