#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "gguf/types.h"

// The table of CPU kernels, which each tier (instruction set) fills in. Kernels are leaf functions: they start no
// threads and allocate nothing. Every `count` is a multiple of 32 unless its comment says otherwise.
namespace shohin::cpu {

// A quantized matrix is repacked at load time into strips of 32 rows, interleaved so that one vector load reads the
// same columns of many rows. Each lane then accumulates one output, and no sum across lanes is needed. The width of the
// interleaving depends on the tier.
//
// A strip of a 1-bit or 2-bit type is a sequence of tiles, one for each group of columns that share a scale. A tile is:
//   for each bit plane, highest first:  [group / 8 / word_bytes][32] words, each with 8 * word_bytes columns of one row
//   32 scales in FP16
// A bit plane holds one bit of every weight's code. Each nibble covers four columns. The low nibbles of a word's bytes
// are its first columns, and the high nibbles are the rest.
//
// A strip of any other quantized type holds the file's blocks as [block][32 / lanes], with `lanes` rows interleaved in
// each. FP16 fields are interleaved two bytes at a time and all other fields four bytes at a time.
constexpr size_t kStripRows = 32;
constexpr size_t kMaxGroup = 128;

[[gnu::always_inline]] constexpr size_t tile_bytes(size_t planes, size_t group) {
  return kStripRows * (planes * group / 8 + 2);
}
// Returns the bit of a word that holds the given column.
[[gnu::always_inline]] constexpr size_t bit_of_column(size_t column, size_t word_bytes) {
  return column / 4 % word_bytes * 8 + column / 4 / word_bytes * 4 + column % 4;
}

// A matmul goes through the columns in pieces of this many, so that a piece's prepared activations stay in the L1
// cache.
constexpr size_t kPieceColumns = 512;
constexpr size_t kMaxPieceBytes = 4 * kPieceColumns + 64;
// AMX streams the activations from the L2 cache and takes longer pieces, so that it seldom has to store its sums.
constexpr size_t kLongPieceColumns = 4 * kPieceColumns;
// A kernel may read and write as if the number of tokens were rounded up to a multiple of this.
constexpr size_t kTokenPadding = 16;

// The prefetch distance for weights, which covers the memory latency at the rate that one core reads.
constexpr size_t kPrefetchBytes = 4608;

// The part of a strip that one kernel call multiplies: 32 rows by up to MatmulKernel::piece_columns columns.
struct StripPiece {
  gguf::Type type;
  size_t planes;  // `planes` and `group` are 0 unless the type has 1 or 2 bits.
  size_t group;
  size_t columns;
  const uint8_t* weights = nullptr;
  const uint8_t* upcoming = nullptr;  // The kernel prefetches as many bytes from here as it reads from `weights`.
};

// One method of multiplying strips. Each method converts the activations to its own form, once for all rows.
struct MatmulKernel {
  // Converts one token's activations for a piece of this shape into `piece_bytes` bytes.
  void (*prepare)(const StripPiece& shape, const float* x, uint8_t* prepared) = nullptr;
  // Computes out[token][32] += piece . prepared[token] for each token.
  void (*multiply)(const StripPiece& piece, const uint8_t* prepared, size_t tokens, float* out) = nullptr;
  size_t piece_bytes = 0;
  size_t best_tokens = 0;  // The most efficient number of tokens per call.
  size_t piece_columns = kPieceColumns;

  explicit operator bool() const { return multiply != nullptr; }
};

// Matrices that are not in strips are multiplied this many rows at a time.
constexpr size_t kDenseRows = 4;

// A two-dimensional array whose rows start `stride` elements apart.
template <class T>
struct Strided {
  T* data;
  size_t stride;
};

// The arguments of out[r][c] += sum over k of a[r][k] * b[k][c], where b is [depth][columns]. `rows` and `depth` need
// not be multiples of anything.
struct Accumulation {
  Strided<const float> a;
  const void* b;
  size_t rows;
  size_t depth;
  size_t columns;
  Strided<float> out;
  const void* upcoming = nullptr;  // If this is set, the kernel prefetches as many bytes from here as `b` has.
};

constexpr size_t kMaxDeltaSize = 128;

// One token's inputs to one DeltaNet head.
struct alignas(64) DeltaToken {
  float query[kMaxDeltaSize];
  float key[kMaxDeltaSize];
  float value[kMaxDeltaSize];
  float decay;
  float beta;
};

struct DeltaScan {
  float* matrix;  // The state, [size][size], with the key index first.
  size_t size;
  const DeltaToken* tokens;
  size_t count;  // The number of tokens, at least 1.
  Strided<float> out;
};

struct Kernels {
  const char* name;
  size_t word_bytes;  // The word size of low-bit strips.
  size_t lanes;       // The number of floats in a vector register.

  MatmulKernel lut;    // For 1-bit and 2-bit types, by table lookup (lut.h).
  MatmulKernel tiles;  // For those types at large batches, if the tier has a matrix unit (tier_amx.cpp).
  MatmulKernel codes;  // For the other quantized types, if the tier has an int8 dot product (int8_matmul.h).
  // Expands a low-bit tile into weights[group][32], with the scales applied.
  void (*unpack_tile)(const uint8_t* tile, size_t planes, size_t group, float* weights);

  void (*dequantize)(gguf::Type type, const uint8_t* from, size_t count, float* to);
  // Computes out[token][r] = dot(rows[r], x[token]) for kDenseRows rows and any number of tokens.
  void (*dot_rows)(const float* rows, size_t columns, Strided<const float> x, size_t tokens, float* out);
  void (*accumulate_f32)(const Accumulation& op);
  void (*accumulate_f16)(const Accumulation& op);
  void (*floats_to_fp16)(const float* from, size_t count, uint16_t* to);
  // Dequantizes one 8-bit or 4-bit row of the KV cache; model/kv_format.h has the format.
  void (*dequantize_kv_row)(const uint8_t* row, size_t bits, size_t count, float* to);

  float (*sum_of_squares)(const float* x, size_t count);
  void (*scale)(const float* x, float factor, size_t count, float* out);
  // Computes out = x * factor * weight, element by element.
  void (*scale_by)(const float* x, float factor, const float* weight, size_t count, float* out);
  // These compute out = x * silu(gate) and out = x * sigmoid(gate).
  void (*silu_mul)(const float* x, const float* gate, size_t count, float* out);
  void (*sigmoid_mul)(const float* x, const float* gate, size_t count, float* out);
  // Applies the unnormalized Walsh-Hadamard transform in place to each run of `block` values.
  void (*hadamard)(float* x, size_t block, size_t count);
  // These two accept any count. `exponentials` returns the sum of exp(x - shift), and writes the terms to `out` unless
  // that is null.
  float (*maximum)(const float* x, size_t count);
  float (*exponentials)(const float* x, float shift, size_t count, float* out);

  // Computes out = silu(sum over 4 taps of taps * [history | input]) per channel, and shifts `input` into the history.
  void (*convolve)(Strided<const float> taps, Strided<float> history, const float* input, size_t count, float* out);
  void (*delta_scan)(const DeltaScan& scan);

  // For measuring bandwidth: reads every byte, and prefetches `distance` bytes ahead unless that is 0.
  uint32_t (*read_memory)(const uint8_t* from, size_t count, size_t distance);
};

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kNeonKernels;
// The amx tier is the avx512 tier plus the first of these, and the dotprod tier is the neon tier plus the second.
extern const MatmulKernel kAmxTiles;
extern const MatmulKernel kDotprodCodes;

// Returns the tiers that this CPU supports, slowest first.
std::span<const Kernels* const> supported_tiers();
// Returns the fastest tier for "auto". Throws if the named tier does not run on this CPU.
const Kernels& select_tier(std::string_view name);

}  // namespace shohin::cpu
