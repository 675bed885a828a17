#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace shohin::cpu {

// Arithmetic on one vector register, in the compiler's vector extensions. `Isa` names the register types.
// Kernels are templates on `Isa` and call no shared inline function: the linker could pick an AVX2 copy of one for the
// portable tier.
template <class Isa>
struct Lanes {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  static constexpr size_t kCount = sizeof(Floats) / sizeof(float);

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
  static Floats abs(Floats x) { return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x) & 0x7fffffff); }
  static Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

  // Lane i takes lane (i & kKeep) ^ kFlip. Compilers make one shuffle of it.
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
  // 1 in the lanes whose index has this bit, and -1 in the others.
  template <size_t kBit>
  static Floats signs() {
    return []<size_t... kLane>(std::index_sequence<kLane...>) {
      return Floats{((kLane & kBit) != 0 ? 1.0F : -1.0F)...};
    }(std::make_index_sequence<kCount>());
  }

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

  // Adding this rounds a float to an integer, and leaves that in its low bits.
  static constexpr float kRounder = 0x1.8p23F;

  // Within 2e-7. Results under e^-60 are 0, which keeps slow denormals out of what follows. NaN stays NaN.
  static Floats exp(Floats x) {
    x = x > 80.0F ? all(80.0F) : x;
    const Floats shifted = x * 1.44269504F + kRounder;
    const Floats twos = shifted - kRounder;
    const Floats r = x - twos * 0.693359375F + twos * 2.12194440e-4F;
    Floats series = all(1.0F / 5040);
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    series = series * r * r + r + 1.0F;
    const Ints exponent = (((load<Ints>(&shifted) & 255) + 127) & 255) << 23;
    return x < -60.0F ? Floats{} : series * load(&exponent);
  }

  static Floats sigmoid(Floats x) { return 1.0F / (1.0F + exp(-x)); }
};

}  // namespace shohin::cpu
