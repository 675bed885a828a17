// Needs only what every 64-bit Arm processor has.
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

// `tbl` reads two tables at the price of one, one for each byte of a row's word, and a pairwise addition widens and
// adds the two. That is eight columns of eight rows in two instructions, twice what `sdot` does. From intrinsics, GCC
// 11 and 12 make more copies and spills than look-ups.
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

template <size_t kTokens>
struct LutKernel {
  using Sums = uint16x8_t[kTokens][4];

  // The high nibbles of `indices` choose between the two tables, and the insertions leave them as they are.
  [[gnu::always_inline]] static void add_words(const uint8_t* words, const uint8_t* entries, uint8x16_t (&indices)[4],
                                               Sums& sums) {
    uint8x16_t bytes[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      bytes[i] = vld1q_u8(words + 16 * i);
      asm volatile("bit %0.16b, %1.16b, %2.16b" : "+w"(indices[i]) : "w"(bytes[i]), "w"(vdupq_n_u8(15)));
    }
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) add_lut_entries(entries + t * sizeof(LookupTables), indices, sums[t]);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) asm volatile("sri %0.16b, %1.16b, #4" : "+w"(indices[i]) : "w"(bytes[i]));
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) add_lut_entries(entries + t * sizeof(LookupTables) + 32, indices, sums[t]);
  }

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
    const uint8x16_t choice = vreinterpretq_u8_u16(vdupq_n_u16(0x1000));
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
