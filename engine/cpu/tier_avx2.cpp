// Built with AVX2, FMA and F16C, and reached only through select_tier.
#include <immintrin.h>

#include "cpu/tier.h"

namespace shohin::cpu {
namespace {

struct Avx2 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));

  static float half(uint16_t bits) { return _cvtsh_ss(bits); }
  static Floats load_halves(const void* from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
  }

  static void widen_halves(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; i += 8) _mm256_storeu_ps(to + i, load_halves(from + 2 * i));
  }

  static void narrow_to_halves(const float* from, size_t count, uint16_t* to) {
    for (size_t i = 0; i < count; i += 8) {
      const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), halves);
    }
  }

  static void build_tables(const float* x, size_t planes, size_t group, size_t groups, uint8_t* tables);
  static void lookup_strip(const Strip& strip, Strided<const uint8_t> tables, size_t tokens, float* out);
};

using L = Lanes<Avx2>;

// Far enough to cover the latency of memory at one core's rate.
constexpr size_t kPrefetchBytes = 2304;

// The 16 signed sums of each of two runs of four activations, one run in each half of the register.
__m256i signed_sums(__m256 x) {
  const __m256 first = _mm256_permute_ps(x, 0x00) * _mm256_setr_ps(-1, 1, -1, 1, -1, 1, -1, 1) +
                       _mm256_permute_ps(x, 0x55) * _mm256_setr_ps(-1, -1, 1, 1, -1, -1, 1, 1);
  const __m256 both = _mm256_permute_ps(x, 0xff) + _mm256_permute_ps(x, 0xaa);
  const __m256 last_only = _mm256_permute_ps(x, 0xff) - _mm256_permute_ps(x, 0xaa);
  const __m256i low = _mm256_packs_epi32(_mm256_cvtps_epi32(first - both), _mm256_cvtps_epi32(first - last_only));
  const __m256i high = _mm256_packs_epi32(_mm256_cvtps_epi32(first + last_only), _mm256_cvtps_epi32(first + both));
  return _mm256_xor_si256(_mm256_packs_epi16(low, high), _mm256_set1_epi8(-128));
}

void Avx2::build_tables(const float* x, size_t planes, size_t group, size_t groups, uint8_t* tables) {
  for (size_t g = 0; g < groups; ++g, x += group) {
    Floats tops = L::all(1e-20F);
    Floats totals{};
    for (size_t i = 0; i < group; i += 8) {
      totals += L::load(x + i);
      __m256 sizes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), L::load(x + i));
      sizes += _mm256_permute_ps(sizes, 0xb1);
      tops = L::max(tops, sizes + _mm256_permute_ps(sizes, 0x4e));
    }
    const float top = L::largest(tops);
    const float total = L::sum(totals);
    // 0 * total carries a NaN or an infinity into the result, which bytes cannot.
    const TableHeader header = table_header<Avx2>(top / kTableSteps + 0 * total, total, planes, group);
    std::memcpy(tables, &header, sizeof header);
    tables += sizeof header;
    for (size_t i = 0; i < group; i += 8, tables += 32) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(tables), signed_sums(L::load(x + i) * (kTableSteps / top)));
    }
  }
}

__m256i look_up(const uint8_t* entries, __m256i nibbles) {
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(entries));
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles);
}

// Turns the byte sums of one tile into floats, and adds them to the 32 results.
void add_tile(__m256i pairs, __m256i odd, const uint8_t* table, const uint8_t* scales, float* out) {
  const __m256i even = _mm256_sub_epi16(pairs, _mm256_slli_epi16(odd, 8));
  const __m256i low_half = _mm256_set1_epi32(0xffff);
  const __m256i sums[4] = {_mm256_and_si256(even, low_half), _mm256_and_si256(odd, low_half),
                           _mm256_srli_epi32(even, 16), _mm256_srli_epi32(odd, 16)};
  const auto* header = reinterpret_cast<const TableHeader*>(table);
  const __m256 multiplier = _mm256_set1_ps(header->multiplier);
  const __m256 offset = _mm256_set1_ps(header->offset);
  for (size_t i = 0; i < 4; ++i) {
    const __m256 product = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[i]), multiplier, offset);
    L::store(out + 8 * i, _mm256_fmadd_ps(product, Avx2::load_halves(scales + 16 * i), L::load(out + 8 * i)));
  }
}

// One shuffle looks up four columns of 32 rows. The bytes are never widened: `pairs` adds them as 16-bit lanes, which
// gives even + 256 * odd modulo 2^16, and `odd` adds the high bytes alone, so that both can be told apart at the end.
template <size_t kTokens>
void lookup_tokens(const Strip& strip, Strided<const uint8_t> tables, float* out) {
  const __m256i nibble = _mm256_set1_epi8(15);
  const size_t plane_bytes = 4 * strip.group;
  const size_t planes = strip.planes;
  const uint8_t* tile = strip.tiles;
  const uint8_t* table = tables.data;
  std::memset(out, 0, kTokens * kStripRows * sizeof(float));
  for (size_t g = strip.groups; g > 0; --g) {
    __m256i pairs[kTokens] = {};
    __m256i odd[kTokens] = {};
    for (size_t plane = 0; plane < planes; ++plane, tile += plane_bytes) {
      for (size_t t = 0; t < kTokens; ++t) {
        pairs[t] = _mm256_add_epi16(pairs[t], pairs[t]);
        odd[t] = _mm256_add_epi16(odd[t], odd[t]);
      }
#pragma GCC unroll 2
      for (size_t at = 0; at < plane_bytes; at += kStripRows) {
        __builtin_prefetch(tile + at + kPrefetchBytes);
        const auto bytes = L::load<__m256i>(tile + at);
        const __m256i low = _mm256_and_si256(bytes, nibble);
        const __m256i high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble);
        for (size_t t = 0; t < kTokens; ++t) {
          const uint8_t* entries = table + t * tables.stride + sizeof(TableHeader) + at;
          const __m256i a = look_up(entries, low);
          const __m256i b = look_up(entries + 16, high);
          pairs[t] = _mm256_add_epi16(pairs[t], _mm256_add_epi16(a, b));
          odd[t] = _mm256_add_epi16(odd[t], _mm256_add_epi16(_mm256_srli_epi16(a, 8), _mm256_srli_epi16(b, 8)));
        }
      }
    }
    __builtin_prefetch(tile + kPrefetchBytes);
#pragma GCC unroll 4
    for (size_t t = 0; t < kTokens; ++t) {
      add_tile(pairs[t], odd[t], table + t * tables.stride, tile, out + t * kStripRows);
    }
    tile += kStripRows * sizeof(uint16_t);
    table += sizeof(TableHeader) + plane_bytes;
  }
}

void Avx2::lookup_strip(const Strip& strip, Strided<const uint8_t> tables, size_t tokens, float* out) {
  constexpr decltype(&lookup_tokens<1>) kByTokens[kMaxLookupTokens] = {lookup_tokens<1>, lookup_tokens<2>,
                                                                       lookup_tokens<3>, lookup_tokens<4>};
  kByTokens[tokens - 1](strip, tables, out);
}

}  // namespace

constinit const Kernels kAvx2Kernels = make_tier<Avx2>("avx2");

}  // namespace shohin::cpu
