#pragma once

#include <bit>
#include <cstdint>

// IEEE binary16 in portable code.
namespace shohin {

constexpr bool fp16_is_finite(uint16_t fp16) { return (fp16 & 0x7c00) != 0x7c00; }

constexpr float fp16_to_float(uint16_t fp16) {
  const uint32_t sign = (fp16 & 0x8000U) << 16;
  const uint32_t magnitude = fp16 & 0x7fffU;
  const uint32_t subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t rebias = magnitude >= 0x7c00 ? 224U << 23 : 112U << 23;
  return std::bit_cast<float>(sign | (magnitude < 0x400 ? subnormal : (magnitude << 13) + rebias));
}

// Rounds to nearest, ties to even.
constexpr uint16_t float_to_fp16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7fffffff;
  uint32_t fp16 = 0;
  if (magnitude >= 143U << 23) {
    fp16 = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (magnitude < 113U << 23) {
    // Floats in [0.5, 1) are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
    fp16 = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else {
    fp16 = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }
  return static_cast<uint16_t>(sign | fp16);
}

}  // namespace shohin
