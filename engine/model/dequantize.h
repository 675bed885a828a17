#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "gguf/types.h"
#include "platform/bit_masks.h"

namespace shohin {

// Dequantizes the types that are not low-bit: the float types and llama.cpp's block-quantized types. The loops have
// fixed lengths so that the compiler vectorizes them. Each CPU tier has its own instantiation, compiled with its own
// flags, and `Isa` supplies `from_fp16` and `fp16_to_floats`.
template <class Isa>
struct Dequantizer {
  static void dequantize(gguf::Type type, const uint8_t* from, size_t count, float* to) {
    using gguf::Type;
    switch (type) {
      case Type::kF16:
        return Isa::fp16_to_floats(from, count, to);
      case Type::kBF16:
        return blocks<1, 2, bf16>(from, count, to);
      case Type::kQ8_0:
        return blocks<32, 34, q8_0>(from, count, to);
      case Type::kQ4_0:
        return blocks<32, 18, q4_0>(from, count, to);
      case Type::kQ4_1:
        return blocks<32, 20, q4_1>(from, count, to);
      case Type::kQ5_0:
        return blocks<32, 22, q5_0>(from, count, to);
      case Type::kQ4_K:
        return blocks<256, 144, q4_or_q5_k<false>>(from, count, to);
      case Type::kQ5_K:
        return blocks<256, 176, q4_or_q5_k<true>>(from, count, to);
      case Type::kQ6_K:
        return blocks<256, 210, q6_k>(from, count, to);
      default:
        std::memcpy(to, from, count * sizeof(float));
    }
  }

 private:
  static constexpr int kTwoBitMask = 0x03;
  static constexpr int kSixBitMask = 0x3f;

  template <size_t kWeights, size_t kBytes, void (*kDequantize)(const uint8_t*, float*)>
  static void blocks(const uint8_t* __restrict from, size_t count, float* __restrict to) {
    for (size_t i = 0; i < count / kWeights; ++i) kDequantize(from + i * kBytes, to + i * kWeights);
  }

  static float fp16_at(const uint8_t* from) { return Isa::from_fp16(static_cast<uint16_t>(from[0] | (from[1] << 8))); }

  // BF16 is the top 16 bits of a float.
  static void bf16(const uint8_t* from, float* to) {
    uint16_t top = 0;
    std::memcpy(&top, from, sizeof top);
    const uint32_t bits = uint32_t{top} << 16;
    std::memcpy(to, &bits, sizeof bits);
  }

  // Q8_0 has an FP16 scale and 32 signed bytes.
  static void q8_0(const uint8_t* __restrict block, float* __restrict to) {
    const float scale = fp16_at(block);
    for (size_t i = 0; i < 32; ++i) to[i] = scale * static_cast<float>(static_cast<int8_t>(block[2 + i]));
  }

  // Byte i holds weight i in its low nibble and weight i + 16 in its high nibble.
  static void nibbles(const uint8_t* __restrict codes, float scale, float offset, float* __restrict to) {
#pragma GCC unroll 1
    for (size_t i = 0; i < 16; ++i) {
      to[i] = scale * static_cast<float>(codes[i] & kNibbleMask) + offset;
      to[i + 16] = scale * static_cast<float>(codes[i] >> 4) + offset;
    }
  }

  // Q4_0 has a scale and 32 nibbles, with an offset of -8 steps. Q4_1 stores its offset after the scale.
  static void q4_0(const uint8_t* block, float* to) { nibbles(block + 2, fp16_at(block), -8 * fp16_at(block), to); }
  static void q4_1(const uint8_t* block, float* to) { nibbles(block + 4, fp16_at(block), fp16_at(block + 2), to); }

  // Q5_0 has a scale, a word with the fifth bit of each code, and 32 nibbles, with an offset of -16 steps.
  static void q5_0(const uint8_t* __restrict block, float* __restrict to) {
    const float scale = fp16_at(block);
    nibbles(block + 6, scale, -16 * scale, to);
    uint32_t high = 0;
    std::memcpy(&high, block + 2, sizeof high);
    for (uint32_t i = 0; i < 32; ++i) to[i] += 16 * scale * static_cast<float>(static_cast<int32_t>((high >> i) & 1));
  }

  // Q4_K and Q5_K have 8 runs of 32 weights. A block holds two FP16 factors, 12 bytes with a 6-bit scale and a 6-bit
  // minimum for each run, 32 bytes of fifth bits in Q5_K only, and 128 bytes of nibbles.
  template <bool kFifthBit>
  static void q4_or_q5_k(const uint8_t* __restrict block, float* __restrict to) {
    const uint8_t* packed = block + 4;
    const uint8_t* high = block + 16;
    const uint8_t* low = block + (kFifthBit ? 48 : 16);
#pragma GCC unroll 8
    for (size_t run = 0; run < 8; ++run) {
      const int steps =
          run < 4 ? (packed[run] & kSixBitMask) : ((packed[run + 4] & kNibbleMask) | ((packed[run - 4] >> 6) << 4));
      const int block_min =
          run < 4 ? (packed[run + 4] & kSixBitMask) : ((packed[run + 4] >> 4) | ((packed[run] >> 6) << 4));
      const float scale = fp16_at(block) * static_cast<float>(steps);
      const float offset = fp16_at(block + 2) * static_cast<float>(block_min);
      for (size_t i = 0; i < 32; ++i) {
        int code = (low[run / 2 * 32 + i] >> (4 * (run % 2))) & kNibbleMask;
        if constexpr (kFifthBit) code |= ((high[i] >> run) & 1) << 4;
        to[32 * run + i] = scale * static_cast<float>(code) - offset;
      }
    }
  }

  // Q6_K has 16 runs of 16 weights. A block holds 128 bytes with the low four bits of each code, 64 bytes with the high
  // two bits, an int8 scale for each run, and an FP16 factor. The offset is -32 steps.
  static void q6_k(const uint8_t* __restrict block, float* __restrict to) {
    const float scale = fp16_at(block + 208);
#pragma GCC unroll 16
    for (size_t run = 0; run < 16; ++run) {
      const size_t half = run / 8;
      const size_t quarter = run % 8 / 2;
      const uint8_t* low = block + 64 * half + 32 * (quarter % 2) + 16 * (run % 2);
      const uint8_t* high = block + 128 + 32 * half + 16 * (run % 2);
      const float step = scale * static_cast<float>(static_cast<int8_t>(block[192 + run]));
#pragma GCC unroll 1
      for (size_t i = 0; i < 16; ++i) {
        const int code =
            ((low[i] >> (4 * (quarter / 2))) & kNibbleMask) | (((high[i] >> (2 * quarter)) & kTwoBitMask) << 4);
        to[16 * run + i] = step * static_cast<float>(code - 32);
      }
    }
  }
};

}  // namespace shohin
