// The AVX-512 tier. Its own kernel is the table lookup for 1-bit and 2-bit weights (see lut.h).
//
// This file is compiled with AVX-512 F, BW, DQ, VL, VBMI and VNNI, so it must be reached only through select_tier().
#include <immintrin.h>

#include "cpu/int8_matmul.h"
#include "cpu/tier.h"

namespace shohin::cpu {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Words = uint32_t __attribute__((vector_size(64)));
  using Word = uint32_t;
  static constexpr size_t kRegisters = 32;
  static constexpr bool kSignedCodes = false;

  static float from_fp16(uint16_t bits) { return _cvtsh_ss(bits); }
  static Floats load_fp16(const void* from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
  }
  static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  static Ints load_bytes(const int8_t* from) {
    return reinterpret_cast<Ints>(_mm512_cvtepi8_epi32(_mm_loadu_epi8(from)));
  }

  static void fp16_to_floats(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; i += 16) _mm512_storeu_ps(to + i, load_fp16(from + 2 * i));
  }

  static void floats_to_fp16(const float* from, size_t count, uint16_t* to) {
    for (size_t i = 0; i < count; i += 16) {
      const __m256i fp16 = _mm512_cvtps_ph(_mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), fp16);
    }
  }

  // The int8 dot product for int8_matmul.h. Each vpdpbusd multiplies four codes per lane by the same four digits.
  template <int kLargestCode, size_t kWords>
  static Ints dot(const Words (&codes)[kWords], const int8_t* digits) {
    __m512i sums{};
    for (size_t i = 0; i < kWords; ++i) {
      const __m512i four = _mm512_set1_epi32(Lanes<Avx512>::load<int32_t>(digits + 4 * i));
      sums = _mm512_dpbusd_epi32(sums, reinterpret_cast<__m512i>(codes[i]), four);
    }
    return reinterpret_cast<Ints>(sums);
  }

  static void lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out);
};

using L = Lanes<Avx512>;

// Multiplies a piece by kTokens tokens. Each 32-bit lane holds one row's word. One vpermb looks up four 16-byte tables
// at once, one for each byte of the word, and one vpdpbusd adds the four bytes to the lane's sum. That covers 16
// columns of 16 rows in two instructions, which is twice the rate of an int8 dot product on unpacked weights.
template <size_t kTokens>
struct LutKernel {
  using Sums = Avx512::Ints[kTokens][2];
  static constexpr uint32_t kLowNibbles = 0x0f0f0f0f;
  static constexpr uint32_t kTableOffsets = 0x30201000;  // Byte n of a word uses the table at offset 16 * n.

  // Processes 32 columns of all 32 rows. `factor` is 2 for the higher of two planes, and otherwise 1.
  [[gnu::always_inline]] static void add_words(const uint8_t* words, const uint8_t* entries, __m512i factor,
                                               Sums& sums) {
    const Avx512::Words bytes[2] = {L::load<Avx512::Words>(words), L::load<Avx512::Words>(words + 64)};
#pragma GCC unroll 2
    for (uint32_t nibble = 0; nibble < 2; ++nibble) {
      Avx512::Words indices[2];
      for (size_t i = 0; i < 2; ++i) indices[i] = ((bytes[i] >> (4 * nibble)) & kLowNibbles) | kTableOffsets;
#pragma GCC unroll 8
      for (size_t t = 0; t < kTokens; ++t) {
        auto table = L::load<__m512i>(entries + t * sizeof(LookupTables) + 64 * nibble);
        asm("" : "+v"(table));  // This makes one load serve both halves of the strip.
        for (size_t i = 0; i < 2; ++i) {
          const __m512i found = _mm512_permutexvar_epi8(reinterpret_cast<__m512i>(indices[i]), table);
          // This is assembly because with the intrinsic, GCC copies each sum to another register and back.
          asm("vpdpbusd %2, %1, %0" : "+v"(sums[t][i]) : "v"(found), "v"(factor));
        }
      }
    }
  }

  static void run(const StripPiece& piece, const LookupTables* tables, float* out) {
    const size_t planes = piece.planes;
    const size_t plane_bytes = 4 * piece.group;
    const uint8_t* tile = piece.weights;
    const uint8_t* upcoming = piece.upcoming;
    for (size_t g = 0, end = 4 * piece.columns; g * plane_bytes < end; ++g, tile += 64, upcoming += 64) {
      Sums sums;
#pragma GCC unroll 8
      for (size_t t = 0; t < kTokens; ++t) sums[t][0] = sums[t][1] = Avx512::Ints{} + int32_t{kSumAsFloat};
      for (size_t plane = planes; plane > 0; --plane) {
        const __m512i factor = _mm512_set1_epi8(static_cast<char>(plane));
        for (size_t at = 0; at < plane_bytes; at += 128, tile += 128, upcoming += 128) {
          __builtin_prefetch(upcoming);
          __builtin_prefetch(upcoming + 64);
          add_words(tile, tables->entries + g * plane_bytes + at, factor, sums);
        }
      }
      __builtin_prefetch(upcoming);
      const __m512 scales[2] = {Avx512::load_fp16(tile), Avx512::load_fp16(tile + 32)};
#pragma GCC unroll 8
      for (size_t t = 0; t < kTokens; ++t) {
        const LookupTables::Group group = tables[t].groups[g];
        for (size_t i = 0; i < 2; ++i) {
          const auto sum = reinterpret_cast<__m512>(sums[t][i]);
          const __m512 product = _mm512_fmadd_ps(sum, L::all(group.multiplier), L::all(group.offset));
          float* at = out + t * kStripRows + 16 * i;
          L::store(at, _mm512_fmadd_ps(product, scales[i], L::load(at)));
        }
      }
    }
  }
};

void Avx512::lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  lut_in_chunks<LutKernel, 8>(piece, prepared, tokens, out);
}

}  // namespace

constinit const Kernels kAvx512Kernels = make_tier<Avx512>("avx512", Int8Matmul<Avx512>::matmul_kernel());

}  // namespace shohin::cpu
