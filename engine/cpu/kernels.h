#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "gguf/types.h"

// The CPU's leaf functions: no threads and no allocation. Unless it says otherwise, a count is a multiple of 32.
namespace shohin::cpu {

// Quantized matrices lie in strips of 32 rows. How a strip interleaves its rows depends on the tier.
//
// A low-bit strip is a run of tiles, one for each scale group:
//   for each bit plane, highest first:  [group / 8 / word_bytes][32] words, each with 8 * word_bytes columns of one row
//   32 scales, as halves
// A nibble is four columns. The low nibbles of a word's bytes are its first columns, and the high nibbles the rest.
//
// A strip of another type is the file's blocks as [block][32 / lanes], with `lanes` rows interleaved in each: halves
// two bytes at a time and the rest four, so that one load gives the same field of all those rows.
constexpr size_t kStripRows = 32;
constexpr size_t kMaxGroup = 128;

[[gnu::always_inline]] constexpr size_t tile_bytes(size_t planes, size_t group) {
  return kStripRows * (planes * group / 8 + 2);
}
[[gnu::always_inline]] constexpr size_t bit_of_column(size_t column, size_t word_bytes) {
  return column / 4 % word_bytes * 8 + column / 4 / word_bytes * 4 + column % 4;
}

// A product takes this many columns at a time, so that their prepared activations stay in the first-level cache.
constexpr size_t kPieceColumns = 512;
constexpr size_t kMaxPieceBytes = 4 * kPieceColumns + 64;
// A matrix unit streams them from the second level, and takes more, so that its sums seldom have to leave it.
constexpr size_t kLongPieceColumns = 4 * kPieceColumns;
// A product may read and write as if the tokens were padded to a multiple of this.
constexpr size_t kTokenPadding = 16;

// Far enough to cover the latency of memory at one core's rate.
constexpr size_t kPrefetchBytes = 4608;

// Up to a product's `piece_columns` of a strip.
struct StripPiece {
  gguf::Type type;
  size_t planes;  // These two are 0 unless the type is low-bit.
  size_t group;
  size_t columns;
  const uint8_t* weights = nullptr;
  const uint8_t* upcoming = nullptr;  // As many bytes are prefetched from here as are read from `weights`.
};

// A way to multiply strips. It has its own form of the activations, which is made once for all rows.
struct MatmulKernel {
  // One token's activations for a piece of this shape, into `piece_bytes`.
  void (*prepare)(const StripPiece& shape, const float* x, uint8_t* prepared) = nullptr;
  // out[token][32] += the product with prepared[token].
  void (*multiply)(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) = nullptr;
  size_t piece_bytes = 0;
  size_t best_tokens = 0;  // For one call.
  size_t piece_columns = kPieceColumns;

  explicit operator bool() const { return multiply != nullptr; }
};

constexpr size_t kDenseRows = 4;

// Rows of floats, `stride` apart.
template <class T>
struct Strided {
  T* data;
  size_t stride;
};

// out[r][c] += sum over k of a[r][k] * b[k][c], where b is [depth][columns]. Rows and depth may be any number.
struct Accumulation {
  Strided<const float> a;
  const void* b;
  size_t rows;
  size_t depth;
  size_t columns;
  Strided<float> out;
  const void* upcoming = nullptr;  // If given, as many bytes are prefetched from here as `b` has.
};

constexpr size_t kMaxDeltaSize = 128;

// What one token brings to one DeltaNet head.
struct alignas(64) DeltaToken {
  float query[kMaxDeltaSize];
  float key[kMaxDeltaSize];
  float value[kMaxDeltaSize];
  float decay;
  float beta;
};

struct DeltaScan {
  float* matrix;  // [size][size], key index first.
  size_t size;
  const DeltaToken* tokens;
  size_t count;  // At least 1.
  Strided<float> out;
};

struct Kernels {
  const char* name;
  size_t word_bytes;
  size_t lanes;

  MatmulKernel lut;    // Low-bit types.
  MatmulKernel tiles;  // Low-bit types at large batches, where there is a matrix unit.
  MatmulKernel codes;  // The other quantized types, where there is a dot product of bytes.
  // weights[group][32], scales applied.
  void (*unpack_tile)(const uint8_t* tile, size_t planes, size_t group, float* weights);

  void (*dequantize)(gguf::Type type, const uint8_t* from, size_t count, float* to);
  // out[token][r] = rows[r] . x[token] for kDenseRows rows and any number of tokens.
  void (*dot_rows)(const float* rows, size_t columns, Strided<const float> x, size_t tokens, float* out);
  void (*accumulate_f32)(const Accumulation& op);
  void (*accumulate_f16)(const Accumulation& op);
  void (*floats_to_fp16)(const float* from, size_t count, uint16_t* to);
  // One row of model/kv_format.h, of 8 or 4 bits.
  void (*dequantize_kv_row)(const uint8_t* row, size_t bits, size_t count, float* to);

  float (*sum_of_squares)(const float* x, size_t count);
  void (*scale)(const float* x, float factor, size_t count, float* out);
  // out = x * factor * weight
  void (*scale_by)(const float* x, float factor, const float* weight, size_t count, float* out);
  void (*silu_mul)(const float* x, const float* gate, size_t count, float* out);
  void (*sigmoid_mul)(const float* x, const float* gate, size_t count, float* out);
  // In place and not normalized, over each run of `block` values.
  void (*hadamard)(float* x, size_t block, size_t count);
  // These two take any count. The second writes exp(x - shift) where `out` is not null, and returns the sum.
  float (*maximum)(const float* x, size_t count);
  float (*exponentials)(const float* x, float shift, size_t count, float* out);

  // out = silu(taps . [history | input]), and the history moves on by one token.
  void (*convolve)(Strided<const float> taps, Strided<float> history, const float* input, size_t count, float* out);
  void (*delta_scan)(const DeltaScan& scan);

  // Reads every byte, prefetching `distance` ahead unless that is 0, for the bandwidth measurement.
  uint32_t (*read_memory)(const uint8_t* from, size_t count, size_t distance);
};

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kNeonKernels;
// Each of these makes a further tier of the one before.
extern const MatmulKernel kAmxTiles;
extern const MatmulKernel kDotprodCodes;

// The tiers that this processor runs, slowest first.
std::span<const Kernels* const> supported_tiers();
// "auto" is the fastest. A tier that does not run here is an error.
const Kernels& select_tier(std::string_view name);

}  // namespace shohin::cpu
