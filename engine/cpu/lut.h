#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"

namespace shohin::cpu {

// A sum of table bytes becomes a float without a conversion: under these high bits it reads as 2^23 + sum.
constexpr uint32_t kSumAsFloat = 0x4b000000;

// One token's activations for one piece, ready for look-up.
struct LookupTables {
  // A row's product over a group is its scale times (multiplier * (2^23 + sum of bytes) + offset), with no rounding
  // before the addition. The bytes of the higher of two planes count double.
  struct Group {
    float multiplier;
    float offset;
  };

  Group groups[kPieceColumns / 64];
  // For each four activations, their 16 signed sums, biased by 128.
  uint8_t entries[4 * kPieceColumns];
};
static_assert(sizeof(LookupTables) == kMaxPieceBytes);

template <class Isa>
struct LutBuilder {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Words = typename L::Words;

  static void build(const StripPiece& shape, const float* x, uint8_t* prepared) {
    auto& tables = *reinterpret_cast<LookupTables*>(prepared);
    const size_t group = shape.group;
    for (size_t first = 0, g = 0; first < shape.columns; first += group, ++g) {
      Floats tops = L::all(1e-20F);
      Floats totals{};
      for (size_t i = first; i < first + group; i += L::kCount) {
        totals += L::load(x + i);
        const Floats pairs = L::abs(L::load(x + i)) + L::template swap<1>(L::abs(L::load(x + i)));
        tops = L::max(tops, pairs + L::template swap<2>(pairs));
      }
      const float step = shortened(L::largest(tops) / kSteps);
      tables.groups[g] = describe(step, L::sum(totals), shape);
      const float inverse = 1 / step;
      for (size_t i = first; i < first + group; i += L::kCount) {
        L::store(tables.entries + 4 * i, signed_sums(L::load(x + i) * inverse));
      }
    }
  }

 private:
  // The steps that a table's largest sum takes. It is even so that activations of one size, whose sums are halves of
  // the largest, are exact: their rounding errors would all point the same way and add up.
  static constexpr float kSteps = 126;

  // Eleven significant bits, so that its product with 2^23 + bias is exact, and the offset can take that away again.
  static float shortened(float step) {
    const uint32_t bits = (L::template load<uint32_t>(&step) + 0x1000) & ~uint32_t{0x1fff};
    return L::template load<float>(&bits);
  }

  // With plane bits read as signs h and l, a 2-bit weight is h + l / 2 + 1 / 2: the last term is the same for every
  // row. The total also carries a NaN or an infinity into the result, which bytes cannot.
  static LookupTables::Group describe(float step, float total, const StripPiece& shape) {
    const auto bias = static_cast<float>(shape.group) / 4 * 128;
    if (shape.planes == 1) return {step, 0 * total - (0x1p23F + bias) * step};
    return {step / 2, total / 2 - (0x1p23F + 3 * bias) * (step / 2)};
  }

  template <size_t kIndex>
  static Floats of_each_four(Floats x) {
    return L::template shuffle<L::kCount - 4, kIndex>(x);
  }

  // Four lanes make one table. A lane's place gives the signs of the last two activations, and its bytes the others.
  static Words signed_sums(Floats x) {
    const Floats last = of_each_four<2>(x) * L::template signs<1>() + of_each_four<3>(x) * L::template signs<2>();
    const Floats both = of_each_four<1>(x) + of_each_four<0>(x);
    const Floats second = of_each_four<1>(x) - of_each_four<0>(x);
    // The addition rounds, and leaves a byte under 16 bits of zeros.
    const auto rounded = [](Floats sum) { return reinterpret_cast<Words>(sum + (0x1p23F + 128)); };
    return (rounded(last - both) & 255) | rounded(last - second) << 8 | rounded(last + second) << 16 |
           rounded(last + both) << 24;
  }
};

// Calls Kernel<n>::run for as many tokens at once as there are left, n being kMaxTokens or a smaller power of two.
template <template <size_t> class Kernel, size_t kMaxTokens>
void lut_in_chunks(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  for (; tokens >= kMaxTokens;
       tokens -= kMaxTokens, prepared += kMaxTokens * sizeof(LookupTables), out += kMaxTokens * kStripRows) {
    Kernel<kMaxTokens>::run(piece, reinterpret_cast<const LookupTables*>(prepared), out);
  }
  if constexpr (kMaxTokens > 1) {
    if (tokens > 0) lut_in_chunks<Kernel, kMaxTokens / 2>(piece, prepared, tokens, out);
  }
}

}  // namespace shohin::cpu
