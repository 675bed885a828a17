#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"

// The matmul for 1-bit and 2-bit weights, by lookup tables (LUTs). It computes out[token][32] += W[32][columns] .
// x[token][columns] for one piece of a strip.
//
// Four 1-bit weights can combine four activations in only 16 ways: +-x0 +-x1 +-x2 +-x3. Those 16 sums are computed once
// per token and rounded to bytes, which makes a 16-byte table. A nibble of weights is then an index into the table, and
// one byte-shuffle instruction looks up the nibbles of many rows at once, without unpacking or multiplying any weight.
// A 2-bit weight is stored as two bit planes, each of which is looked up like 1-bit weights.
//
// This file builds the tables. Each tier_*.cpp has the lookup loop for its instruction set.
namespace shohin::cpu {

// These are the bits of the float 2^23. Placing an integer sum in the low bits gives the float 2^23 + sum, with no
// conversion instruction.
constexpr uint32_t kSumAsFloat = 0x4b000000;

// The tables for one token and one piece.
struct LookupTables {
  // A row's dot product over one group is scale * (multiplier * (2^23 + sum of looked-up bytes) + offset), where the
  // inner expression must be a fused multiply-add. With two planes, the bytes of the higher plane count twice.
  struct Group {
    float multiplier;
    float offset;
  };

  Group groups[kPieceColumns / 64];
  // For every four activations, their 16 signed sums in quantization steps, plus 128.
  uint8_t entries[4 * kPieceColumns];
};
static_assert(sizeof(LookupTables) == kMaxPieceBytes);

template <class Isa>
struct LutBuilder {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Words = typename L::Words;

  // The tables of one group share a quantization step, which is set by the largest |x0| + |x1| + |x2| + |x3|.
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
  // The largest sum of a group is this many steps. The number is even for the case that all activations have the same
  // magnitude: their sums are then 0, half of the largest or the largest, and all are exact. Otherwise their rounding
  // errors would all have the same sign and would add up.
  static constexpr float kSteps = 126;

  // Rounds the step to 11 significant bits. Its product with 2^23 + bias is then exact, so the offset cancels it
  // exactly.
  static float shortened(float step) {
    constexpr uint32_t kDroppedBits = (1U << 13) - 1;
    constexpr uint32_t kHalfOfLastKeptBit = 1U << 12;
    const uint32_t bits = (L::template load<uint32_t>(&step) + kHalfOfLastKeptBit) & ~kDroppedBits;
    return L::template load<float>(&bits);
  }

  // If the bits of the two planes are read as signs h and l, a 2-bit weight is h + l / 2 + 1 / 2. The last term adds
  // sum(x) / 2 to every row, so it goes into the offset. For one plane, `0 * total` is there to carry a NaN or an
  // infinity through to the result, which the bytes cannot represent.
  static LookupTables::Group describe(float step, float total, const StripPiece& shape) {
    const auto bias = static_cast<float>(shape.group) / 4 * 128;
    if (shape.planes == 1) return {step, 0 * total - (0x1p23F + bias) * step};
    return {step / 2, total / 2 - (0x1p23F + 3 * bias) * (step / 2)};
  }

  // Broadcasts lane kIndex within each group of four lanes.
  template <size_t kIndex>
  static Floats of_each_four(Floats x) {
    return L::template shuffle<L::kCount - 4, kIndex>(x);
  }

  // Builds one table in every four lanes. A lane's index gives the signs of x2 and x3, and a byte's index within the
  // lane gives the signs of x0 and x1.
  static Words signed_sums(Floats x) {
    const Floats last = of_each_four<2>(x) * L::template signs<1>() + of_each_four<3>(x) * L::template signs<2>();
    const Floats both = of_each_four<1>(x) + of_each_four<0>(x);
    const Floats second = of_each_four<1>(x) - of_each_four<0>(x);
    // The addition rounds the sum and leaves it in the low byte, with 16 zero bits above it. Shifting left drops the
    // exponent, so only the unshifted term needs a mask.
    const auto rounded = [](Floats sum) { return reinterpret_cast<Words>(sum + (0x1p23F + 128)); };
    constexpr uint32_t kLowByte = 0xff;
    return (rounded(last - both) & kLowByte) | (rounded(last - second) << 8) | (rounded(last + second) << 16) |
           (rounded(last + both) << 24);
  }
};

// Calls Kernel<n>::run on chunks of n tokens, where n is kMaxTokens and then each smaller power of two. The tokens of a
// chunk share each load of the weights.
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
