#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gguf/types.h"

namespace shohin {

struct FusedLinear;

// Every low-bit type is converted without loss ("folded") into one of two formats at load time, so that two sets of
// kernels serve them all:
//   1 bit:   weight = (2 * code - 1) * scale
//   2 bits:  weight = (code - 1) * scale
struct LowBitFormat {
  size_t bits = 0;
  size_t group = 0;  // The number of weights that share a scale: 64 or 128.

  bool operator==(const LowBitFormat&) const = default;
};

// Returns nothing for types with more than 2 bits per weight.
std::optional<LowBitFormat> low_bit_format(gguf::Type type);

struct FoldedRow {
  std::vector<uint8_t> codes;    // In column order, lowest bits first.
  std::vector<uint16_t> scales;  // FP16, one per group.

  void fold(gguf::Type type, const uint8_t* row, size_t columns);
  // This form also throws if a scale is not finite. Rows past the end of the matrix, which pad a tile, get zero scales.
  void fold(const FusedLinear& fused, size_t row);
};

}  // namespace shohin
