#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "gguf/types.h"

// The CPU's leaf functions: no threads and no allocation. Unless it says otherwise, a count is a multiple of 32.
namespace shohin::cpu {

// Low-bit matrices lie in strips of 32 rows, and a strip is a run of tiles, one for each scale group:
//   for each bit plane, highest first:  [group / 8][32] bytes, each with eight columns of one row
//   32 scales, as halves
// Row r has byte 4 * (r % 8) + r / 8 of the 32, so that byte j of eight 32-bit lanes gives rows 8j to 8j + 7.
constexpr size_t kStripRows = 32;
constexpr size_t kMaxGroup = 128;

struct Strip {
  const uint8_t* tiles;
  size_t planes;
  size_t group;
  size_t groups;
};

// One group of one token's activations, ready for look-up. This header is followed, for each four activations, by their
// 16 signed sums as bytes biased by 128. A row's product is its scale times (multiplier * sum of bytes + offset), where
// the bytes of the higher of two planes count double.
struct alignas(32) TableHeader {
  float multiplier;
  float offset;
};

constexpr size_t kMaxLookupTokens = 4;
constexpr size_t kDenseRows = 4;

// Rows of floats, `stride` apart.
template <class T>
struct Strided {
  T* data;
  size_t stride;
};

struct DeltaStep {
  float* matrix;  // [size][size], key index first.
  const float* query;
  const float* key;
  const float* value;
  float decay;
  float beta;
  size_t size;
};

struct Kernels {
  const char* name;

  void (*build_tables)(const float* x, size_t planes, size_t group, size_t groups, uint8_t* tables);
  // out[token][32] for 1 to kMaxLookupTokens tokens.
  void (*lookup_strip)(const Strip& strip, Strided<const uint8_t> tables, size_t tokens, float* out);
  // weights[group][32], scales applied.
  void (*unpack_tile)(const uint8_t* tile, size_t planes, size_t group, float* weights);

  void (*decode)(gguf::Type type, const uint8_t* from, size_t count, float* to);
  // out[token][r] = rows[r] . x[token] for kDenseRows rows and any number of tokens.
  void (*dot_rows)(const float* rows, size_t columns, Strided<const float> x, size_t tokens, float* out);
  // out[r][c] += sum over k of a[r][k] * b[k][c], where b is [depth][columns]. Rows and depth may be any number.
  void (*accumulate_f32)(Strided<const float> a, const void* b, size_t rows, size_t depth, size_t columns,
                         Strided<float> out);
  void (*accumulate_f16)(Strided<const float> a, const void* b, size_t rows, size_t depth, size_t columns,
                         Strided<float> out);
  void (*narrow_to_halves)(const float* from, size_t count, uint16_t* to);
  // One row of model/kv_format.h, of 8 or 4 bits.
  void (*dequantize_kv_row)(const uint8_t* row, size_t bits, size_t count, float* to);

  float (*sum_of_squares)(const float* x, size_t count);
  void (*scale)(const float* x, float factor, size_t count, float* out);
  // out = x * factor * weight
  void (*scale_by)(const float* x, float factor, const float* weight, size_t count, float* out);
  void (*times_silu)(const float* x, const float* gate, size_t count, float* out);
  void (*times_sigmoid)(const float* x, const float* gate, size_t count, float* out);
  // In place and not normalized, over each run of `block` values.
  void (*hadamard)(float* x, size_t block, size_t count);
  // These two take any count. The second writes exp(x - shift) where `out` is not null, and returns the sum.
  float (*maximum)(const float* x, size_t count);
  float (*exponentials)(const float* x, float shift, size_t count, float* out);

  // out = silu(taps . [history | input]), and the history moves on by one token.
  void (*convolve)(Strided<const float> taps, Strided<float> history, const float* input, size_t count, float* out);
  void (*delta_step)(const DeltaStep& step, float* out);

  // Reads every byte, prefetching `distance` ahead unless that is 0, for the bandwidth measurement.
  uint32_t (*read_memory)(const uint8_t* from, size_t count, size_t distance);
};

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;

// The tiers that this processor runs, slowest first.
std::span<const Kernels* const> supported_tiers();
// "auto" is the fastest. A tier that does not run here is an error.
const Kernels& select_tier(std::string_view name);

}  // namespace shohin::cpu
