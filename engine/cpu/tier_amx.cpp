// The matmul for 1-bit and 2-bit weights at large batches, on Intel's AMX matrix unit. It computes out[token][32] +=
// W[32][columns] . x[token][columns] for one piece of a strip.
//
// One AMX instruction multiplies 16 tokens by 16 rows over 32 columns, in BF16 with FP32 sums. The weights are expanded
// to BF16 on the fly, with their scales already applied, so the sums can stay in the unit for a whole piece. AMX is
// twice as fast in int8, but then the sums would have to leave the unit after every group to be scaled.
//
// This file is compiled with AMX and AVX-512 BF16, so it must be reached only through select_tier().
#include <immintrin.h>

#include <cstring>

#include "cpu/kernels.h"

namespace shohin::cpu {
namespace {

constexpr size_t kTileRows = 16;
constexpr size_t kWordColumns = 32;
// The extra cache line keeps the rows of a tile in different cache sets.
constexpr size_t kPreparedBytes = 2 * kLongPieceColumns + 64;
static_assert(kTileRows == kTokenPadding && kPreparedBytes <= kLongPieceColumns / kPieceColumns * kMaxPieceBytes);

// The operand of ldtilecfg. Each of the eight tile registers has 16 rows of 64 bytes.
struct alignas(64) TileConfig {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfig kTileConfig;

// AMX takes the columns in pairs. Pair p is made of bit p of the low and the high 16 bits of a weight word, so that one
// shift moves both bits to BF16 sign positions. The activations are permuted into the same order.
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

// Rounds one token's activations to BF16 and puts them in pair order.
void prepare_pairs(const StripPiece& shape, const float* x, uint8_t* prepared) {
  const __m512i order = _mm512_load_si512(kPairOrder.columns);
  for (size_t i = 0; i < shape.columns; i += kWordColumns) {
    const __m512i values = to_bfloats(_mm512_loadu_ps(x + i), _mm512_loadu_ps(x + i + 16));
    _mm512_storeu_si512(prepared + 2 * i, _mm512_permutexvar_epi16(order, values));
  }
}

// Converts the scales of 16 rows to BF16, and repeats each in both 16-bit halves of its lane.
__m512i paired_scales(__m512 scales) {
  const __m512i low = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(to_bfloats(scales, scales)));
  return _mm512_or_si512(low, _mm512_slli_epi32(low, 16));
}

// BF16 weights for 32 columns of 16 rows, laid out as [pair][row][2].
using WeightTile = __m512i[kTileRows];

// Expands 1-bit weights: each starts as -scale, and a set bit flips the sign. Doubling the words shifts the next pair
// of bits into the sign positions.
void unpack_signs(__m512i words, __m512 scales, WeightTile& to) {
  const __m512i negative = paired_scales(-scales);
  const __m512i sign = _mm512_set1_epi16(INT16_MIN);
#pragma GCC unroll 16
  for (size_t pair = kTileRows; pair-- > 0; words = _mm512_add_epi16(words, words))
    to[pair] = negative ^ (words & sign);
}

// For each pair, a mask with that pair's bit set in every 16 bits.
struct PairBits {
  WeightTile of;

  [[gnu::always_inline]] PairBits() {
#pragma GCC unroll 16
    for (size_t pair = 0; pair < kTileRows; ++pair) {
      of[pair] = _mm512_set1_epi16(static_cast<int16_t>(1 << pair));
      asm("" : "+v"(of[pair]));  // Without this, GCC rebuilds each mask at every use, on the busiest port.
    }
  }
};

// Expands 2-bit weights, where codes 0 to 3 mean -scale, 0, scale and 2 * scale. The high plane gives the sign and a
// set bit in the low plane zeroes the weight. Code 3 is corrected afterwards.
[[gnu::always_inline]] inline void unpack_codes(__m512i high, __m512i low, __m512 scales, const PairBits& bits,
                                                WeightTile& to) {
  const __m512i negative = paired_scales(-scales);
  const __m512i sign = _mm512_set1_epi16(INT16_MIN);
  const __m512i both = high & low;
#pragma GCC unroll 16
  for (size_t pair = kTileRows; pair-- > 0; high = _mm512_add_epi16(high, high)) {
    to[pair] = _mm512_maskz_mov_epi16(_mm512_testn_epi16_mask(low, bits.of[pair]), negative ^ (high & sign));
  }
  // Ternary checkpoints never use code 3.
  if (_mm512_test_epi32_mask(both, both) == 0) [[likely]]
    return;
  const __m512i twice = paired_scales(scales + scales);
#pragma GCC unroll 16
  for (size_t pair = 0; pair < kTileRows; ++pair) {
    _mm512_mask_storeu_epi16(to + pair, _mm512_test_epi16_mask(both, bits.of[pair]), twice);
  }
}

// Expands a piece into weight tiles, 32 columns of all 32 rows at a time.
class Unpacker {
 public:
  explicit Unpacker(const StripPiece& piece)
      : tile_(piece.weights),
        ahead_(piece.upcoming - piece.weights),
        planes_(piece.planes),
        plane_bytes_(4 * piece.group) {}

  [[gnu::always_inline]] void unpack_next(WeightTile* to) {
    const uint8_t* scales = tile_ + planes_ * plane_bytes_;
    for (size_t half = 0; half < 2; ++half, at_ += 64) {
      const uint8_t* words = tile_ + at_;
      const __m512 row_scales = _mm512_cvtph_ps(_mm256_loadu_epi16(scales + 32 * half));
      __builtin_prefetch(words + ahead_, 0, 2);
      if (planes_ == 1) {
        unpack_signs(_mm512_loadu_si512(words), row_scales, to[half]);
      } else {
        __builtin_prefetch(words + plane_bytes_ + ahead_, 0, 2);
        unpack_codes(_mm512_loadu_si512(words), _mm512_loadu_si512(words + plane_bytes_), row_scales, bits_, to[half]);
      }
    }
    if (at_ < plane_bytes_) return;
    __builtin_prefetch(scales + ahead_, 0, 2);
    tile_ = scales + 2 * kStripRows;
    at_ = 0;
  }

 private:
  const uint8_t* tile_;
  ptrdiff_t ahead_;
  size_t planes_;
  size_t plane_bytes_;
  size_t at_ = 0;
  PairBits bits_;
};

// A tile load waits for its slowest row, and the hardware prefetcher cannot follow 32 streams at once.
void prefetch_tile(const uint8_t* x) {
#pragma GCC unroll 16
  for (size_t row = 0; row < kTileRows; ++row) __builtin_prefetch(x + row * kPreparedBytes);
}

// Multiplies a piece by 16 or 32 tokens. Tile registers 0 to 3 hold the sums, 4 and 5 the activations, and 6 and 7 the
// weights.
//
// The vector units expand the weights two steps ahead, into a small ring buffer, while AMX multiplies the earlier ones.
// They are expanded again for every 32 tokens, because expanded weights that were kept for longer would not fit in an
// L1 cache that two hardware threads share.
template <bool kTwoTiles>
void multiply_tokens(const StripPiece& piece, const uint8_t* x, float* out) {
  constexpr size_t kOutBytes = kStripRows * sizeof(float);
  constexpr size_t kStepsAhead = 2;
  constexpr size_t kStepBytes = 2 * kWordColumns;
  constexpr size_t kRing = 2 * kStepsAhead;
  WeightTile weights[kRing][2];
  Unpacker unpacker(piece);
  for (size_t step = 0; step < kStepsAhead; ++step) unpacker.unpack_next(weights[step]);
  float* later_out = out + kTileRows * kStripRows;
  _tile_loadd(0, out, kOutBytes);
  _tile_loadd(1, out + 16, kOutBytes);
  if constexpr (kTwoTiles) {
    _tile_loadd(2, later_out, kOutBytes);
    _tile_loadd(3, later_out + 16, kOutBytes);
  }
  for (size_t step = 0, steps = piece.columns / kWordColumns; step < steps; ++step, x += kStepBytes) {
    // GCC's tile intrinsics do not declare which memory they read, so this keeps the stores to `weights` alive.
    asm volatile("" : : "r"(weights) : "memory");
    _tile_loadd(4, x, kPreparedBytes);
    _tile_loadd(6, weights[step % kRing][0], 64);
    _tile_dpbf16ps(0, 4, 6);
    prefetch_tile(x + kStepsAhead * kStepBytes);
    _tile_loadd(7, weights[step % kRing][1], 64);
    _tile_dpbf16ps(1, 4, 7);
    if constexpr (kTwoTiles) {
      _tile_loadd(5, x + kTileRows * kPreparedBytes, kPreparedBytes);
      _tile_dpbf16ps(2, 5, 6);
      prefetch_tile(x + kTileRows * kPreparedBytes + kStepsAhead * kStepBytes);
      _tile_dpbf16ps(3, 5, 7);
    }
    if (step + kStepsAhead < steps) unpacker.unpack_next(weights[(step + kStepsAhead) % kRing]);
  }
  _tile_stored(0, out, kOutBytes);
  _tile_stored(1, out + 16, kOutBytes);
  if constexpr (kTwoTiles) {
    _tile_stored(2, later_out, kOutBytes);
    _tile_stored(3, later_out + 16, kOutBytes);
  }
}

void multiply_tiles(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) {
  _tile_loadconfig(&kTileConfig);
  for (size_t t = 0; t < tokens; t += 2 * kTileRows) {
    const auto multiply = tokens - t > kTileRows ? multiply_tokens<true> : multiply_tokens<false>;
    multiply(piece, prepared + t * kPreparedBytes, out + t * kStripRows);
  }
  _tile_release();
}

}  // namespace

constinit const MatmulKernel kAmxTiles = {prepare_pairs, multiply_tiles, kPreparedBytes, 2 * kTileRows,
                                          kLongPieceColumns};

}  // namespace shohin::cpu
