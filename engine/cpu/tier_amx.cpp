// Built with AMX and AVX-512 BF16, and reached only through select_tier.
//
// The matrix unit works in bfloat16, with the scales folded into the weights. In 8-bit integers it is twice as fast,
// but the sums would have to leave it after every group to be scaled.
#include <immintrin.h>

#include <cstring>

#include "cpu/kernels.h"

namespace shohin::cpu {
namespace {

constexpr size_t kTileRows = 16;
constexpr size_t kWordColumns = 32;
// The spare line keeps the rows of a tile in different sets of the cache.
constexpr size_t kPreparedBytes = 2 * kPieceColumns + 64;
static_assert(kTileRows == kTokenPadding && kPreparedBytes <= kMaxPieceBytes);

// Each of the eight tiles has 16 rows of 64 bytes.
struct alignas(64) TileConfig {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfig kTileConfig;

// The unit takes columns in pairs. Pair p is bit p of both halves of a word, which one shift brings to both signs.
struct alignas(64) PairOrder {
  uint16_t columns[kWordColumns] = {};

  constexpr PairOrder() {
    for (uint16_t column = 0; column < kWordColumns; ++column) {
      const size_t bit = bit_of_column(column, 4);
      columns[bit % 16 * 2 + bit / 16] = column;
    }
  }
};
constexpr PairOrder kPairOrder;

__m512i to_bfloats(__m512 first, __m512 second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

void prepare_pairs(const StripPiece& shape, const float* x, uint8_t* prepared) {
  const __m512i order = _mm512_load_si512(kPairOrder.columns);
  for (size_t i = 0; i < shape.columns; i += kWordColumns) {
    const __m512i values = to_bfloats(_mm512_loadu_ps(x + i), _mm512_loadu_ps(x + i + 16));
    _mm512_storeu_si512(prepared + 2 * i, _mm512_permutexvar_epi16(order, values));
  }
}

// Each of 16 rows' scales, in both halves of its lane.
__m512i paired_scales(__m512 scales) {
  const __m512i low = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(to_bfloats(scales, scales)));
  return _mm512_or_si512(low, _mm512_slli_epi32(low, 16));
}

// 32 columns of 16 rows.
using WeightTile = __m512i[kTileRows];

void unpack_signs(__m512i words, __m512 scales, WeightTile& to) {
  const __m512i negative = paired_scales(-scales);
  const __m512i sign = _mm512_set1_epi16(INT16_MIN);
#pragma GCC unroll 16
  for (size_t pair = kTileRows; pair-- > 0; words = _mm512_add_epi16(words, words))
    to[pair] = negative ^ (words & sign);
}

// The two planes' bits are brought side by side, where they pick one of the four multiples of the scale.
void unpack_codes(__m512i high, __m512i low, __m512 scales, WeightTile& to) {
  const __m512i negative = paired_scales(-scales);
  const __m512i twice = paired_scales(scales + scales);
  const __m512i sign = _mm512_set1_epi16(INT16_MIN);
  const __m512i both = high & low;
#pragma GCC unroll 16
  for (size_t pair = kTileRows; pair-- > 0; high = _mm512_add_epi16(high, high)) {
    const __m512i bit = _mm512_set1_epi16(static_cast<int16_t>(1 << pair));
    to[pair] = _mm512_maskz_mov_epi16(_mm512_testn_epi16_mask(low, bit), negative ^ (high & sign));
    // No ternary checkpoint has code 3.
    if (_mm512_test_epi32_mask(both, both) == 0) [[likely]]
      continue;
    to[pair] = _mm512_mask_mov_epi16(to[pair], _mm512_test_epi16_mask(both, bit), twice);
  }
}

void unpack_piece(const StripPiece& piece, WeightTile* to) {
  const size_t plane_bytes = 4 * piece.group;
  const size_t bytes = tile_bytes(piece.planes, piece.group);
  for (size_t start = 0; start < piece.columns / piece.group * bytes; start += bytes) {
    const uint8_t* tile = piece.weights + start;
    const auto* scales = reinterpret_cast<const __m256i*>(tile + piece.planes * plane_bytes);
    __builtin_prefetch(piece.upcoming + start + bytes - 64, 0, 2);
    for (size_t at = 0; at < plane_bytes; at += 64, ++to) {
      for (size_t plane = 0; plane < piece.planes; ++plane) {
        __builtin_prefetch(piece.upcoming + start + plane * plane_bytes + at, 0, 2);
      }
      const __m512 row_scales = _mm512_cvtph_ps(_mm256_loadu_si256(scales + at / 64 % 2));
      if (piece.planes == 1) {
        unpack_signs(_mm512_loadu_si512(tile + at), row_scales, *to);
      } else {
        unpack_codes(_mm512_loadu_si512(tile + at), _mm512_loadu_si512(tile + plane_bytes + at), row_scales, *to);
      }
    }
  }
}

// Tiles 0 to 3 hold the sums of 16 or 32 tokens, 4 and 5 their activations, and 6 and 7 the weights.
// The activations are loaded as a stream, so that the weights stay in the first-level cache.
template <bool kTwoTiles>
void multiply_tokens(const WeightTile* weights, size_t columns, const uint8_t* x, float* out) {
  constexpr size_t kOutBytes = kStripRows * sizeof(float);
  float* later_out = out + kTileRows * kStripRows;
  _tile_loadd(0, out, kOutBytes);
  _tile_loadd(1, out + 16, kOutBytes);
  if constexpr (kTwoTiles) {
    _tile_loadd(2, later_out, kOutBytes);
    _tile_loadd(3, later_out + 16, kOutBytes);
  }
  for (const uint8_t* end = x + 2 * columns; x < end; x += 2 * kWordColumns, weights += 2) {
    _tile_stream_loadd(4, x, kPreparedBytes);
    _tile_loadd(6, weights, 64);
    _tile_dpbf16ps(0, 4, 6);
    _tile_loadd(7, weights + 1, 64);
    _tile_dpbf16ps(1, 4, 7);
    if constexpr (kTwoTiles) {
      _tile_stream_loadd(5, x + kTileRows * kPreparedBytes, kPreparedBytes);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    }
  }
  _tile_stored(0, out, kOutBytes);
  _tile_stored(1, out + 16, kOutBytes);
  if constexpr (kTwoTiles) {
    _tile_stored(2, later_out, kOutBytes);
    _tile_stored(3, later_out + 16, kOutBytes);
  }
}

void multiply_tiles(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  WeightTile weights[2 * kPieceColumns / kWordColumns];
  unpack_piece(piece, weights);
  // GCC's tile intrinsics do not say which memory they read.
  asm volatile("" : : "r"(weights), "r"(&kTileConfig) : "memory");
  _tile_loadconfig(&kTileConfig);
  for (size_t t = 0; t < tokens; t += 2 * kTileRows) {
    const auto multiply = tokens - t > kTileRows ? multiply_tokens<true> : multiply_tokens<false>;
    multiply(weights, piece.columns, prepared + t * kPreparedBytes, out + t * kStripRows);
  }
  _tile_release();
}

}  // namespace

constinit const StripProduct kAmxTiles = {prepare_pairs, multiply_tiles, kPreparedBytes, 256};

}  // namespace shohin::cpu
