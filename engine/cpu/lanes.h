#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace shohin::cpu {

// Arithmetic on one SIMD register, written with the compiler's vector extensions so that one source serves all tiers.
// `Isa` supplies the register types.
//
// Every kernel is a template on `Isa` and calls no ordinary inline function. The linker keeps only one copy of such a
// function, and could give the portable tier a copy that was compiled for AVX2.
template <class Isa>
struct Lanes {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  static constexpr size_t kCount = sizeof(Floats) / sizeof(float);
  static constexpr int32_t kMagnitudeMask = 0x7fffffff;  // All bits of a float but its sign.

  template <class Vector = Floats>
  static Vector load(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }
  template <class Vector>
  static void store(void* to, Vector vector) {
    std::memcpy(to, &vector, sizeof vector);
  }

  static Floats all(float value) { return value - Floats{}; }
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats abs(Floats x) { return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x) & kMagnitudeMask); }
  static Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

  // Lane i of the result is lane (i & kKeep) ^ kFlip of x. Compilers turn this into one shuffle instruction.
  template <size_t kKeep, size_t kFlip>
  static Floats shuffle(Floats x) {
    return [x]<size_t... kLane>(std::index_sequence<kLane...>) {
      return Floats{x[(kLane & kKeep) ^ kFlip]...};
    }(std::make_index_sequence<kCount>());
  }
  template <size_t kStride>
  static Floats swap(Floats x) {
    return shuffle<kCount - 1, kStride>(x);
  }
  // Returns 1 in the lanes whose index has this bit set, and -1 in the others.
  template <size_t kBit>
  static Floats signs() {
    return []<size_t... kLane>(std::index_sequence<kLane...>) {
      return Floats{((kLane & kBit) != 0 ? 1.0F : -1.0F)...};
    }(std::make_index_sequence<kCount>());
  }

  // This and `largest` reduce across the lanes, in log2(kCount) shuffles.
  template <size_t kStride = kCount / 2>
  static float sum(Floats x) {
    if constexpr (kStride == 0) {
      return x[0];
    } else {
      return sum<kStride / 2>(x + swap<kStride>(x));
    }
  }

  template <size_t kStride = kCount / 2>
  static float largest(Floats x) {
    if constexpr (kStride == 0) {
      return x[0];
    } else {
      return largest<kStride / 2>(max(x, swap<kStride>(x)));
    }
  }

  // Floats near this value are 1 apart, so adding it rounds to an integer and leaves that in the low mantissa bits.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr int32_t kRounderBits = 0x4b400000;

  // Computes e^x with a relative error below 2e-7, as 2^n * e^r with n = round(x / ln 2) and r = x - n ln 2. A Taylor
  // series gives e^r, and n goes straight into a float's exponent field. Results below e^-60 become 0, which keeps slow
  // subnormal numbers out of later arithmetic. NaN stays NaN.
  static Floats exp(Floats x) {
    x = x > 80.0F ? all(80.0F) : x;
    const Floats shifted = x * 1.44269504F + kRounder;
    const Floats twos = shifted - kRounder;
    // ln 2 is split in two, so that the product with its first part is exact.
    const Floats r = x - twos * 0.693359375F + twos * 2.12194440e-4F;
    Floats series = all(1.0F / 5040);
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    series = series * r * r + r + 1.0F;
    constexpr int32_t kExponentMask = 0xff;
    constexpr int32_t kExponentBias = 127;
    constexpr int32_t kMantissaBits = 23;
    const Ints exponent = (((load<Ints>(&shifted) & kExponentMask) + kExponentBias) & kExponentMask) << kMantissaBits;
    return x < -60.0F ? Floats{} : series * load(&exponent);
  }

  static Floats sigmoid(Floats x) { return 1.0F / (1.0F + exp(-x)); }
};

}  // namespace shohin::cpu
