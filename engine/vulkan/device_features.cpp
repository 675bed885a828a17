#include "vulkan/device_features.h"

#include "platform/fp16.h"

namespace shohin::vulkan {
namespace {

constexpr size_t kPortableSharedBytes = 32768;

// Finds out whether each thread holds the elements of a cooperative matrix that shaders/low_bit_fragments.glsl can
// unpack in registers. Returns the shaders' QUARTERS, which is 0 if it does not.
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

// Finds out whether the device has the 16x8x16 shape, with the register layout that shaders/narrow.glsl assumes, and
// whether subnormal numbers survive its multiply.
bool probe_narrow_matrices(const DeviceFeatures& features, const Device& device, Pipelines& pipelines,
                           const Transfer& transfer, ThreadPool& pool) {
  constexpr size_t kThreads = 32;
  if (!features.weights_in_registers() ||
      !has_matrix_shape(device.physical(), 16, 8, 16, VK_COMPONENT_TYPE_FLOAT32_KHR))
    return false;
  // Integers without a pattern make every sum exact, and different under any other layout. The weights are multiples of
  // the smallest subnormal number. So are half of the tokens, since small activations must survive too.
  const auto integer = [](size_t row, size_t column) {
    const size_t index = 16 * row + column + 1;
    return static_cast<float>(index * index * index % 509) - 254;
  };
  const auto value = [&integer](size_t row, size_t column) { return 0x1p-24F * integer(row, column); };
  const auto token_value = [&integer](size_t token, size_t column) {
    return (token < 4 ? 1 : 0x1p-24F) * integer(16 + token, column);
  };
  const Region weights = transfer.staging().part(0, kThreads * 8 * sizeof(uint16_t));
  const Region tokens = transfer.staging().part(weights.size, kThreads * 4 * sizeof(uint16_t));
  const Region sums = transfer.staging().part(weights.size + tokens.size, kThreads * 4 * sizeof(float));
  for (size_t thread = 0; thread < kThreads; ++thread) {
    for (size_t i = 0; i < 4; ++i) {
      const size_t column = thread % 4 * 2 + i / 2 * 8 + i % 2;
      store_unaligned(weights.host + 2 * (8 * thread + i), float_to_fp16(value(thread / 4, column)));
      store_unaligned(weights.host + 2 * (8 * thread + 4 + i), float_to_fp16(value(thread / 4 + 8, column)));
      store_unaligned(tokens.host + 2 * (4 * thread + i), float_to_fp16(token_value(thread / 4, column)));
    }
  }
  const Dispatch probe = narrow_probe_dispatch(features, weights, tokens, sums);
  pipelines.compile({&probe, 1}, pool);
  device.run_once([&](VkCommandBuffer commands) { pipelines.record(commands, probe); });
  for (size_t thread = 0; thread < kThreads; ++thread) {
    for (size_t i = 0; i < 4; ++i) {
      float sum = 0;
      for (size_t column = 0; column < 16; ++column)
        sum += value(thread / 4 + i / 2 * 8, column) * token_value(thread % 4 * 2 + i % 2, column);
      if (load_unaligned<float>(sums.host + (4 * thread + i) * sizeof(float)) != sum) return false;
    }
  }
  return true;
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

Dispatch narrow_probe_dispatch(const DeviceFeatures& features, const Region& weights, const Region& tokens,
                               const Region& sums) {
  return {features.cooperative({"narrow_probe", {{glsl::THREADS_ID, features.subgroup}}}),
          packed(std::array{weights.address, tokens.address, sums.address}),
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
  features.narrow_matrices = probe_narrow_matrices(features, device, pipelines, transfer, pool);
  return features;
}

}  // namespace shohin::vulkan
