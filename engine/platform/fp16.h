#pragma once

#include <bit>
#include <cstdint>

// Portable conversions between FP16 (IEEE binary16) and float. FP16 has a sign bit, 5 exponent bits with a bias of 15,
// and 10 fraction bits. A float has a sign bit, 8 exponent bits with a bias of 127, and 23 fraction bits.
namespace shohin {

constexpr uint32_t kFp16Sign = 0x8000;
constexpr uint32_t kFp16Infinity = 0x7c00;  // Also the mask of the exponent.
constexpr uint32_t kFp16ExtraFloatBits = 23 - 10;
constexpr uint32_t kFp16Rebias = (127U - 15U) << 23;  // The difference of the biases, in a float's exponent field.

constexpr bool fp16_is_finite(uint16_t fp16) { return (fp16 & kFp16Infinity) != kFp16Infinity; }

constexpr float fp16_to_float(uint16_t fp16) {
  constexpr uint32_t kSmallestNormal = 0x0400;
  const uint32_t sign = (fp16 & kFp16Sign) << 16;
  const uint32_t magnitude = fp16 & (kFp16Sign - 1);
  const uint32_t subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  // Infinity and NaN need an exponent of 255, which is 31 plus twice the difference of the biases.
  const uint32_t rebias = magnitude >= kFp16Infinity ? 2 * kFp16Rebias : kFp16Rebias;
  return std::bit_cast<float>(sign |
                              (magnitude < kSmallestNormal ? subnormal : (magnitude << kFp16ExtraFloatBits) + rebias));
}

// Rounds to nearest, with ties to even.
constexpr uint16_t float_to_fp16(float value) {
  constexpr uint32_t kFloatMagnitudeMask = 0x7fffffff;
  constexpr uint32_t kFloatInfinity = 0x7f800000;
  constexpr uint32_t kNan = 0x7e00;
  constexpr uint32_t kJustUnderHalf = (1U << (kFp16ExtraFloatBits - 1)) - 1;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & kFp16Sign;
  const uint32_t magnitude = bits & kFloatMagnitudeMask;
  uint32_t fp16 = 0;
  if (magnitude >= std::bit_cast<uint32_t>(0x1p16F)) {
    fp16 = magnitude > kFloatInfinity ? kNan : kFp16Infinity;
  } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // Floats in [0.5, 1) are 2^-24 apart, like subnormal FP16 values, so adding 0.5 does the rounding.
    fp16 = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else {
    // Adding the lowest bit that is kept makes a tie round up only if that bit is odd.
    fp16 = (magnitude - kFp16Rebias + kJustUnderHalf + ((magnitude >> kFp16ExtraFloatBits) & 1)) >> kFp16ExtraFloatBits;
  }
  return static_cast<uint16_t>(sign | fp16);
}

}  // namespace shohin
