#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace shohin::cpu {

// Arithmetic on one vector register, in the compiler's vector extensions. `Isa` names the register types.
// Kernels are templates on `Isa` and call no shared inline function: the linker could pick an AVX2 copy of one for the
// portable tier.
template <class Isa>
struct Lanes {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  static constexpr size_t kCount = sizeof(Floats) / sizeof(float);

  template <class Vector = Floats>
  static Vector load(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }
  static void store(float* to, Floats vector) { std::memcpy(to, &vector, sizeof vector); }

  static Floats all(float value) { return value - Floats{}; }
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }

  static float sum(Floats vector) {
    float total = 0;
    for (size_t i = 0; i < kCount; i += 4) total += (vector[i] + vector[i + 2]) + (vector[i + 1] + vector[i + 3]);
    return total;
  }

  static float largest(Floats vector) {
    float top = vector[0];
    for (size_t i = 1; i < kCount; ++i) top = vector[i] > top ? vector[i] : top;
    return top;
  }

  // Within 2e-7. Results under e^-60 are 0, which keeps slow denormals out of what follows. NaN stays NaN.
  static Floats exp(Floats x) {
    constexpr float kRounder = 0x1.8p23F;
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
