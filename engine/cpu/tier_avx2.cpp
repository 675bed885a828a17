// The AVX2 tier. Its own kernel is the table lookup for 1-bit and 2-bit weights (see lut.h), in which one vpshufb looks
// up four columns of all 32 rows of a strip.
//
// This file is compiled with AVX2, FMA and F16C, so it must be reached only through select_tier().
#include <immintrin.h>

#include "cpu/int8_matmul.h"
#include "cpu/tier.h"

namespace shohin::cpu {
namespace {

struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Word = uint8_t;
  static constexpr size_t kRegisters = 16;
  static constexpr bool kSignedCodes = false;

  static float from_fp16(uint16_t bits) { return _cvtsh_ss(bits); }
  static Floats load_fp16(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
  }
  static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Ints load_bytes(const int8_t* from) {
    return reinterpret_cast<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
  }

  static void fp16_to_floats(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; i += 8) _mm256_storeu_ps(to + i, load_fp16(from + 2 * i));
  }

  static void floats_to_fp16(const float* from, size_t count, uint16_t* to) {
    for (size_t i = 0; i < count; i += 8) {
      const __m128i fp16 = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), fp16);
    }
  }

  // The int8 dot product for int8_matmul.h. If the codes are small enough, it sums in 16 bits and widens only once.
  template <int kLargestCode, size_t kWords>
  static Ints dot(const Words (&codes)[kWords], const int8_t* digits) {
    constexpr bool kFits = kWords * 2 * kLargestCode * 64 <= INT16_MAX;
    const __m256i ones = _mm256_set1_epi16(1);
    __m256i sums{};
    for (size_t i = 0; i < kWords; ++i) {
      const __m256i four = _mm256_broadcastd_epi32(_mm_loadu_si32(digits + 4 * i));
      const __m256i pairs = _mm256_maddubs_epi16(reinterpret_cast<__m256i>(codes[i]), four);
      sums = kFits ? _mm256_add_epi16(sums, pairs) : _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, ones));
      asm("" : "+x"(sums));  // Without this, the compiler delays the additions and spills their operands.
    }
    return reinterpret_cast<Ints>(kFits ? _mm256_madd_epi16(sums, ones) : sums);
  }

  static void lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out);
};

using L = Lanes<Avx2>;

// Reads table indices from a bit plane. Element i holds the nibbles for columns 4i to 4i + 3 of all 32 rows.
struct Nibbles {
  const uint8_t* plane;
  const uint8_t* upcoming;

  void skip(size_t bytes) {
    plane += bytes;
    upcoming += bytes;
  }

  __m256i operator[](size_t index) const {
    if (index % 4 == 0) __builtin_prefetch(upcoming + 16 * index);
    const auto bytes = L::load<__m256i>(plane + index / 2 * kStripRows);
    return _mm256_and_si256(index % 2 == 0 ? bytes : _mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(kNibbleMask));
  }
};

// Sums the 16 or 32 looked-up bytes of each row without widening them, which would cost more than the lookup itself.
// Adding them as bytes gives the sum modulo 256. Averaging them in a binary tree gives the sum divided by their count,
// with rounding that overestimates the sum by at most 80. Together, the two determine the exact sum.
template <size_t kTokens>
struct ByteSums {
  __m256i wrapped[kTokens] = {};
  __m256i mean[kTokens];

  // Looks up kCount consecutive tables, adds the bytes to `wrapped`, and leaves their average in `mean`.
  template <size_t kCount>
  [[gnu::always_inline]] void add(const Nibbles& nibbles, const uint8_t* entries, size_t first) {
    if constexpr (kCount == 1) {
      const __m256i indices = nibbles[first];
      for (size_t t = 0; t < kTokens; ++t) {
        const auto table = L::load<__m128i>(entries + t * sizeof(LookupTables) + 16 * first);
        mean[t] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), indices);
        wrapped[t] = _mm256_add_epi8(wrapped[t], mean[t]);
        asm volatile("" : "+x"(wrapped[t]));  // Without this, the compiler delays the additions and spills them.
      }
    } else {
      add<kCount / 2>(nibbles, entries, first);
      __m256i earlier[kTokens];
      for (size_t t = 0; t < kTokens; ++t) earlier[t] = mean[t];
      add<kCount / 2>(nibbles, entries, first + kCount / 2);
      for (size_t t = 0; t < kTokens; ++t) {
        mean[t] = _mm256_avg_epu8(earlier[t], mean[t]);
        asm volatile("" : "+x"(mean[t]));
      }
    }
  }

  // Computes sums = 2 * sums + the exact sum, in 16 bits; the doubling gives the higher plane its weight. The exact sum
  // is kCount * mean - excess, where excess = (kCount * mean - wrapped) modulo 256. The rows are permuted so that the
  // unpacking in add_group() yields rows 0 to 31 in order.
  template <size_t kCount>
  [[gnu::always_inline]] void append_to(size_t token, __m256i (&sums)[2]) const {
    const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
    const __m256i means = _mm256_permutevar8x32_epi32(mean[token], order);
    const __m256i estimate =
        _mm256_and_si256(_mm256_slli_epi16(means, kCount == 32 ? 5 : 4), _mm256_set1_epi8(-int{kCount}));
    const __m256i excess = _mm256_sub_epi8(estimate, _mm256_permutevar8x32_epi32(wrapped[token], order));
    // As a pair of signed bytes, this is (kCount, -1).
    const __m256i factors = _mm256_set1_epi16(int{kCount} - 256);
    const __m256i pairs[2] = {_mm256_unpacklo_epi8(means, excess), _mm256_unpackhi_epi8(means, excess)};
    for (size_t i = 0; i < 2; ++i) {
      sums[i] = _mm256_add_epi16(_mm256_add_epi16(sums[i], sums[i]), _mm256_maddubs_epi16(pairs[i], factors));
    }
  }
};

// Converts one group's 32 sums to floats, applies the activations' step and the rows' scales, and adds them to `out`.
[[gnu::always_inline]] inline void add_group(const __m256i (&sums)[2], LookupTables::Group group, const uint8_t* scales,
                                             float* out) {
  const __m256i high_bits = _mm256_set1_epi16(kSumAsFloat >> 16);
  for (size_t i = 0; i < 4; ++i) {
    const __m256i bits =
        i % 2 == 0 ? _mm256_unpacklo_epi16(sums[i / 2], high_bits) : _mm256_unpackhi_epi16(sums[i / 2], high_bits);
    const __m256 product = _mm256_fmadd_ps(_mm256_castsi256_ps(bits), L::all(group.multiplier), L::all(group.offset));
    L::store(out + 8 * i, _mm256_fmadd_ps(product, Avx2::load_fp16(scales + 16 * i), L::load(out + 8 * i)));
  }
}

// Multiplies a piece by kTokens tokens, one tile (32 rows by kGroup columns) at a time.
template <size_t kTokens>
struct LutKernel {
  template <size_t kGroup>
  static void tiles(const StripPiece& piece, const LookupTables* tables, float* out) {
    constexpr size_t kPlaneBytes = 4 * kGroup;
    const size_t planes = piece.planes;
    Nibbles nibbles{piece.weights, piece.upcoming};
    for (size_t g = 0, groups = piece.columns / kGroup; g < groups; ++g, nibbles.skip(64)) {
      __m256i sums[kTokens][2] = {};
      for (size_t plane = 0; plane < planes; ++plane, nibbles.skip(kPlaneBytes)) {
        const uint8_t* entries = tables->entries + g * kPlaneBytes;
        // Without this, the compiler keeps the first plane's tables on the stack for the second, which is slower than
        // loading them again.
        asm volatile("" : "+r"(entries));
        ByteSums<kTokens> bytes;
        bytes.template add<kGroup / 4>(nibbles, entries, 0);
#pragma GCC unroll 4
        for (size_t t = 0; t < kTokens; ++t) bytes.template append_to<kGroup / 4>(t, sums[t]);
      }
      __builtin_prefetch(nibbles.upcoming);
#pragma GCC unroll 4
      for (size_t t = 0; t < kTokens; ++t) add_group(sums[t], tables[t].groups[g], nibbles.plane, out + t * kStripRows);
    }
  }

  static void run(const StripPiece& piece, const LookupTables* tables, float* out) {
    piece.group == 128 ? tiles<128>(piece, tables, out) : tiles<64>(piece, tables, out);
  }
};

void Avx2::lut(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  lut_in_chunks<LutKernel, 4>(piece, prepared, tokens, out);
}

}  // namespace

constinit const Kernels kAvx2Kernels = make_tier<Avx2>("avx2", Int8Matmul<Avx2>::matmul_kernel());

}  // namespace shohin::cpu
