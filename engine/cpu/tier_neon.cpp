// The neon tier, which runs on every 64-bit Arm CPU. Its own kernel is the table lookup for 1-bit and 2-bit weights
// (see lut.h).
#include "cpu/neon.h"
#include "cpu/tier.h"

namespace shohin::cpu {
namespace {

struct Neon : NeonRegisters<Neon> {
  using Word = uint16_t;
  static constexpr size_t kRegisters = 32;

  static float from_fp16(uint16_t bits) {
    return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
  }
  static Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Ints load_bytes(const int8_t* from) {
    const int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(Lanes<Neon>::load<int32_t>(from)));
    return vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
  }

  static void fp16_to_floats(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; i += 4) vst1q_f32(to + i, load_fp16(from + 2 * i));
  }

  static void floats_to_fp16(const float* from, size_t count, uint16_t* to) {
    for (size_t i = 0; i < count; i += 4) vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
  }

  static void lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out);
};

using L = Lanes<Neon>;

// Looks up eight columns of all 32 rows, and adds the results to their sums. Each 16-bit lane holds one row's word. One
// `tbl` reads two tables for the cost of one, one for each byte of the word, and `uadalp` widens and adds the two
// bytes. That covers eight columns of eight rows in two instructions, which is twice the rate of `sdot`. It is assembly
// because from intrinsics, GCC 11 and 12 generate more copies and spills than lookups.
[[gnu::always_inline]] inline void add_lut_entries(const uint8_t* entries, const uint8x16_t (&indices)[4],
                                                   uint16x8_t (&sums)[4]) {
  register uint8x16_t first asm("v30") = vld1q_u8(entries);
  register uint8x16_t second asm("v31") = vld1q_u8(entries + 16);
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    uint8x16_t found;
    asm volatile("tbl %0.16b, {%2.16b, %3.16b}, %1.16b" : "=w"(found) : "w"(indices[i]), "w"(first), "w"(second));
    asm volatile("uadalp %0.8h, %1.16b" : "+w"(sums[i]) : "w"(found));
  }
}

// Multiplies a piece by kTokens tokens, one tile (32 rows by one group of columns) at a time.
template <size_t kTokens>
struct LutKernel {
  using Sums = uint16x8_t[kTokens][4];

  // Processes 16 columns. The high nibble of each index byte selects one of the two tables and never changes. `bit` and
  // `sri` insert the weights' low and high nibbles below it, in one instruction each.
  [[gnu::always_inline]] static void add_words(const uint8_t* words, const uint8_t* entries, uint8x16_t (&indices)[4],
                                               Sums& sums) {
    uint8x16_t bytes[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      bytes[i] = vld1q_u8(words + 16 * i);
      asm volatile("bit %0.16b, %1.16b, %2.16b" : "+w"(indices[i]) : "w"(bytes[i]), "w"(vdupq_n_u8(kNibbleMask)));
    }
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) add_lut_entries(entries + t * sizeof(LookupTables), indices, sums[t]);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) asm volatile("sri %0.16b, %1.16b, #4" : "+w"(indices[i]) : "w"(bytes[i]));
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) add_lut_entries(entries + t * sizeof(LookupTables) + 32, indices, sums[t]);
  }

  // Converts one group's sums to floats, applies the activations' step and the rows' scales, and adds them to `out`.
  [[gnu::always_inline]] static void add_group(const Sums& sums, const LookupTables* tables, size_t g,
                                               const uint8_t* scales, float* out) {
    const uint16x8_t high_bits = vdupq_n_u16(kSumAsFloat >> 16);
    float32x4_t row_scales[8];
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) row_scales[i] = Neon::load_fp16(scales + 8 * i);
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) {
      const LookupTables::Group group = tables[t].groups[g];
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i, out += 4) {
        const uint16x8_t bits =
            i % 2 == 0 ? vzip1q_u16(sums[t][i / 2], high_bits) : vzip2q_u16(sums[t][i / 2], high_bits);
        const float32x4_t product = vfmaq_n_f32(L::all(group.offset), vreinterpretq_f32_u16(bits), group.multiplier);
        L::store(out, vfmaq_f32(L::load(out), product, row_scales[i]));
      }
    }
  }

  static void run(const StripPiece& piece, const LookupTables* tables, float* out) {
    const size_t planes = piece.planes;
    const size_t plane_bytes = 4 * piece.group;
    const uint8_t* tile = piece.weights;
    const uint8_t* upcoming = piece.upcoming;
    constexpr uint16_t kTableOffsets = 0x1000;  // The second byte of each word uses the table at offset 16.
    const uint8x16_t choice = vreinterpretq_u8_u16(vdupq_n_u16(kTableOffsets));
    uint8x16_t indices[4] = {choice, choice, choice, choice};
    for (size_t g = 0, end = 4 * piece.columns; g * plane_bytes < end; ++g, tile += 64, upcoming += 64) {
      Sums sums = {};
      for (size_t plane = 1;; ++plane) {
        for (size_t at = 0; at < plane_bytes; at += 64, tile += 64, upcoming += 64) {
          __builtin_prefetch(upcoming);
          add_words(tile, tables->entries + g * plane_bytes + at, indices, sums);
        }
        if (plane == planes) break;
#pragma GCC unroll 16
        for (size_t i = 0; i < 4 * kTokens; ++i) sums[i / 4][i % 4] += sums[i / 4][i % 4];
      }
      __builtin_prefetch(upcoming);
      add_group(sums, tables, g, tile, out);
    }
  }
};

void Neon::lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  lut_in_chunks<LutKernel, 4>(piece, prepared, tokens, out);
}

}  // namespace

constinit const Kernels kNeonKernels = make_tier<Neon>("neon");

}  // namespace shohin::cpu
