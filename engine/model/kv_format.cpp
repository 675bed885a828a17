#include "model/kv_format.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "platform/fp16.h"

namespace shohin {
namespace {

// The value with the largest magnitude maps to the code with the largest magnitude, which is -8 in Q4. A NaN is passed
// on through the scale.
uint16_t group_scale(KvType type, std::span<const float> group) {
  float extreme = 0;
  for (const float value : group) extreme = std::abs(value) > std::abs(extreme) || std::isnan(value) ? value : extreme;
  return float_to_fp16(extreme / (type == KvType::kQ8 ? 127.0F : -8.0F));
}

}  // namespace

void quantize_kv_row(KvType type, std::span<const float> values, uint8_t* row) {
  const float highest = type == KvType::kQ8 ? 127 : 7;
  uint8_t* scales = row + values.size() * bits_of(type) / 8;
  for (size_t first = 0; first < values.size(); first += kKvGroup, scales += sizeof(uint16_t)) {
    const std::span<const float> group = values.subspan(first, kKvGroup);
    const uint16_t scale = group_scale(type, group);
    store_unaligned(scales, scale);
    std::array<int, kKvGroup> codes{};
    for (size_t i = 0; i < kKvGroup; ++i) {
      const float steps = std::nearbyint(group[i] / fp16_to_float(scale));
      codes[i] = std::isnan(steps) ? 0 : static_cast<int>(std::clamp(steps, -highest - 1, highest));
    }
    if (type == KvType::kQ8) {
      for (const int code : codes) *row++ = static_cast<uint8_t>(code);
    } else {
      for (size_t i = 0; i < kKvGroup / 2; ++i) *row++ = static_cast<uint8_t>(codes[i] + 8 + 16 * (codes[i + 16] + 8));
    }
  }
}

std::string_view name_of(KvType type) {
  if (is_quantized(type)) return type == KvType::kQ8 ? "q8_0" : "q4_0";
  return type == KvType::kF16 ? "f16" : "f32";
}

}  // namespace shohin
