#pragma once

#include "cpu/kernels.h"
#include "cpu/lanes.h"
#include "platform/bit_masks.h"

namespace shohin::cpu {

// The matmul for llama.cpp's block-quantized types (Q4_0 to Q8_0 and the K-quants), using int8 dot-product
// instructions. It computes out[token][32] += W[32][columns] . x[token][columns] for one piece of a strip, with one row
// of W in each lane.
//
// Within a run of 32 columns, every such type has the form weight = scale * code + offset, and so
//   dot(weights, x) = scale * dot(codes, x) + offset * sum(x)
// where sum(x) is the same for all rows and is computed once. llama.cpp rounds x to 8 bits for dot(codes, x). Here each
// activation is instead split into three 7-bit digits, with one dot product per digit. That is about as accurate as
// FP32, so that an ordinary quantized model can serve as the baseline when low-bit models are evaluated.
//
// `Isa::dot<kLargestCode>(codes, digits)` multiplies each lane's codes, four per 32-bit word, by as many digits, and
// sums them. Codes are unsigned, except that Q8_0 codes stay signed if `Isa::kSignedCodes` is set.
template <class Isa>
class Int8Matmul {
  using L = Lanes<Isa>;
  using Floats = typename L::Floats;
  using Ints = typename L::Ints;
  using Words = typename L::Words;
  static constexpr size_t kLanes = L::kCount;

  // A run of 32 activations, each equal to step * (digits[0] * 2^14 + digits[1] * 2^7 + digits[2]).
  struct alignas(16) Run {
    int8_t digits[3][32];
    float step;
    float half_totals[2];  // The sums of the first and the last 16 activations, for Q6_K.
    float total;
  };
  static constexpr size_t kPieceRuns = kPieceColumns / 32;
  static_assert(kPieceRuns * sizeof(Run) <= kMaxPieceBytes);

 public:
  static constexpr MatmulKernel matmul_kernel() { return {prepare, multiply, kPieceRuns * sizeof(Run), 8}; }

 private:
  // One quantization block of kLanes interleaved rows, and the tokens that it is multiplied by.
  struct Block {
    const uint8_t* fields;
    const Run* runs;
    size_t tokens;
    float* out;

    // The offsets are those within one block in the GGUF file.
    Words word(size_t offset) const { return L::template load<Words>(fields + offset * kLanes); }
    Floats fp16_at(size_t offset) const { return Isa::load_fp16(fields + offset * kLanes); }
  };

  // Multiplying a byte by kLowBits repeats it in all four bytes of a word.
  static constexpr uint32_t kLowBits = 0x01010101;
  static constexpr uint32_t kNibbles = kNibbleMask * kLowBits;
  static constexpr uint32_t kByteMask = 0xff;
  static constexpr uint32_t kDigitMask = 0x7f;
  static constexpr int kDigitBias = 64;
  static constexpr int kOneInEachDigit = (1 << 14) + (1 << 7) + 1;

  // Converts one token's activations to 21-bit fixed point, with one step per run, and splits them into digits.
  static void prepare(const StripPiece& shape, const float* x, uint8_t* prepared) {
    auto* run = reinterpret_cast<Run*>(prepared);
    for (const float* end = x + shape.columns; x < end; x += 32, ++run) {
      Floats tops = L::all(1e-20F);
      Floats totals[2] = {};
      for (size_t i = 0; i < 32; i += kLanes) tops = L::max(tops, L::abs(L::load(x + i)));
      const float step = L::largest(tops) * 0x1p-20F;
      uint32_t biased[32];
      for (size_t i = 0; i < 32; i += kLanes) {
        const Floats rounded = L::load(x + i) * (1 / step) + L::kRounder;
        totals[i / 16] += rounded - L::kRounder;
        // Adding kDigitBias to every digit makes them all non-negative, so shifts and masks can separate them.
        L::store(biased + i, reinterpret_cast<Words>(rounded) - L::kRounderBits + kDigitBias * kOneInEachDigit);
      }
      for (size_t i = 0; i < 32; ++i) {
        run->digits[0][i] = static_cast<int8_t>((biased[i] >> 14) - kDigitBias);
        run->digits[1][i] = static_cast<int8_t>(((biased[i] >> 7) & kDigitMask) - kDigitBias);
        run->digits[2][i] = static_cast<int8_t>((biased[i] & kDigitMask) - kDigitBias);
      }
      // The totals also carry a NaN or an infinity through to the result, which the digits cannot represent.
      run->step = step;
      for (size_t half = 0; half < 2; ++half) run->half_totals[half] = step * L::sum(totals[half]);
      run->total = run->half_totals[0] + run->half_totals[1];
    }
  }

  static void multiply(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
    using gguf::Type;
    const Block first{piece.weights, reinterpret_cast<const Run*>(prepared), tokens, out};
    switch (piece.type) {
      case Type::kQ4_0:
        return blocks<32, 18, q4_0>(piece, first);
      case Type::kQ4_1:
        return blocks<32, 20, q4_1>(piece, first);
      case Type::kQ5_0:
        return blocks<32, 22, q5_0>(piece, first);
      case Type::kQ4_K:
        return blocks<256, 144, q4_or_q5_k<false>>(piece, first);
      case Type::kQ5_K:
        return blocks<256, 176, q4_or_q5_k<true>>(piece, first);
      case Type::kQ6_K:
        return blocks<256, 210, q6_k>(piece, first);
      default:
        return blocks<32, 34, q8_0>(piece, first);
    }
  }

  // Goes through a piece whose blocks have kWeights weights in kBytes bytes, kLanes rows at a time.
  template <size_t kWeights, size_t kBytes, void (*kMultiplyRun)(const Block&, size_t)>
  [[gnu::flatten]] static void blocks(const StripPiece& piece, Block block) {
    constexpr size_t kRuns = kWeights / 32;
    const uint8_t* upcoming = piece.upcoming;
    float* const out = block.out;
    for (size_t left = piece.columns / kWeights; left > 0; --left, block.runs += kRuns) {
      for (block.out = out; block.out < out + kStripRows; block.out += kLanes, block.fields += kBytes * kLanes) {
        if (kRuns > 1 && block.tokens == 1) {
          // With the sums in a register, no store can alias the block, so the compiler unpacks its scales only once.
          Floats sums = L::load(block.out);
          runs<kRuns, kBytes, kMultiplyRun>({block.fields, block.runs, 1, reinterpret_cast<float*>(&sums)}, upcoming);
          L::store(block.out, sums);
        } else {
          runs<kRuns, kBytes, kMultiplyRun>(block, upcoming);
        }
        upcoming += kBytes * kLanes;
      }
    }
  }

  // The prefetches for a long block are spread over its runs. In one burst they would fill the queue and stall.
  template <size_t kRuns, size_t kBytes, void (*kMultiplyRun)(const Block&, size_t)>
  static void runs(const Block& block, const uint8_t* upcoming) {
    constexpr size_t kRunBytes = kBytes * kLanes / kRuns;
#pragma GCC unroll 8
    for (size_t run = 0; run < kRuns; ++run, upcoming += kRunBytes) {
      for (size_t line = 0; line < kRunBytes; line += 64) __builtin_prefetch(upcoming + line);
      kMultiplyRun(block, run);
    }
  }

  // Adds dot(scale * codes + offset, x) to every token's output, over a run (8 words) or half of one (4 words).
  template <int kLargestCode, size_t kWords>
  static void add(const Block& block, size_t index, size_t half, const Words (&codes)[kWords], Floats scale,
                  Floats offset) {
    const Run* run = block.runs + index;
    float* out = block.out;
    for (size_t left = block.tokens; left > 0; --left, run += kPieceRuns, out += kStripRows) {
      const auto dot = [&](size_t digit) {
        return Isa::template dot<kLargestCode>(codes, run->digits[digit] + 16 * half);
      };
      const Floats steps = L::to_floats(dot(0)) * 0x1p14F + L::to_floats(dot(1) * 128 + dot(2));
      const float total = kWords == 8 ? run->total : run->half_totals[half];
      L::store(out, L::load(out) + (steps * run->step * scale + offset * total));
    }
  }

  static Floats byte_of(Words words, size_t index) {
    return L::to_floats(reinterpret_cast<Ints>((words >> static_cast<uint32_t>(8 * index)) & kByteMask));
  }
  static Words bits_of(Words words, size_t shift, uint32_t mask) {
    return (words >> static_cast<uint32_t>(shift)) & mask;
  }

  // Each function from here on extracts one run's codes, scale and offset; model/dequantize.h describes the layouts.
  // For an unsigned dot product, flipping the top bit turns a signed Q8_0 code into code + 128.
  static void q8_0(const Block& block, size_t run) {
    constexpr uint32_t kBias = Isa::kSignedCodes ? 0 : 128;
    Words codes[8];
    for (size_t i = 0; i < 8; ++i) codes[i] = block.word(2 + 4 * i) ^ (kBias * kLowBits);
    add<255>(block, run, 0, codes, block.fp16_at(0), block.fp16_at(0) * -float{kBias});
  }

  static void split_nibbles(const Block& block, size_t offset, Words (&codes)[8]) {
    for (size_t i = 0; i < 8; ++i) codes[i] = bits_of(block.word(offset + i % 4 * 4), i / 4 * 4, kNibbles);
  }

  static void q4_0(const Block& block, size_t run) {
    Words codes[8];
    split_nibbles(block, 2, codes);
    add<15>(block, run, 0, codes, block.fp16_at(0), block.fp16_at(0) * -8.0F);
  }

  static void q4_1(const Block& block, size_t run) {
    Words codes[8];
    split_nibbles(block, 4, codes);
    add<15>(block, run, 0, codes, block.fp16_at(0), block.fp16_at(2));
  }

  static void q5_0(const Block& block, size_t run) {
    Words codes[8];
    split_nibbles(block, 6, codes);
    // Multiplying four bits by this moves bit n to bit 4 of byte n, where it becomes the fifth bit of a code.
    constexpr int kSpreadBits = (1 << 4) | (1 << 11) | (1 << 18) | (1 << 25);
    constexpr uint32_t kFifthBits = 0x10 * kLowBits;
    for (size_t i = 0; i < 8; ++i) codes[i] |= (bits_of(block.word(2), 4 * i, kNibbleMask) * kSpreadBits) & kFifthBits;
    add<31>(block, run, 0, codes, block.fp16_at(0), block.fp16_at(0) * -16.0F);
  }

  template <bool kFifthBit>
  static void q4_or_q5_k(const Block& block, size_t run) {
    // Each run has a 6-bit scale (which = 0) and a 6-bit minimum (which = 1). Those of runs 0 to 3 are the low six bits
    // of a word's bytes. Those of runs 4 to 7 combine the top two bits of those bytes with a nibble of a third word.
    constexpr uint32_t kLowSixBits = 0x3f * kLowBits;
    constexpr uint32_t kBitsFourAndFive = 0x30 * kLowBits;
    const auto six_bits = [&](size_t which) {
      const Words first = block.word(4 + 4 * which);
      const Words later = bits_of(block.word(12), 4 * which, kNibbles) | bits_of(first, 2, kBitsFourAndFive);
      return byte_of(run < 4 ? (first & kLowSixBits) : later, run % 4);
    };
    Words codes[8];
    for (size_t i = 0; i < 8; ++i) {
      codes[i] = bits_of(block.word((kFifthBit ? 48 : 16) + run / 2 * 32 + 4 * i), run % 2 * 4, kNibbles);
      if constexpr (kFifthBit) codes[i] |= bits_of(block.word(16 + 4 * i), run, kLowBits) << 4;
    }
    add<kFifthBit ? 31 : 15>(block, run, 0, codes, block.fp16_at(0) * six_bits(0), -block.fp16_at(2) * six_bits(1));
  }

  static void q6_k(const Block& block, size_t run) {
    constexpr uint32_t kLowTwoBits = 0x03 * kLowBits;
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      Words codes[4];
      for (size_t i = 0; i < 4; ++i) {
        const Words low = block.word(run / 4 * 64 + run % 2 * 32 + 16 * half + 4 * i);
        const Words high = block.word(128 + run / 4 * 32 + 16 * half + 4 * i);
        codes[i] = bits_of(low, run % 4 / 2 * 4, kNibbles) | (bits_of(high, run % 4 * 2, kLowTwoBits) << 4);
      }
      // Moving the int8 scale into the top byte lets an arithmetic shift extend its sign.
      const Words on_top = block.word(192 + run / 2 * 4) << static_cast<uint32_t>(24 - run % 2 * 16 - 8 * half);
      const Floats scale = block.fp16_at(208) * L::to_floats(reinterpret_cast<Ints>(on_top) >> 24);
      add<63>(block, run, half, codes, scale, scale * -32.0F);
    }
  }
};

}  // namespace shohin::cpu
