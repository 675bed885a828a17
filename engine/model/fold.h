#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gguf/types.h"

namespace shohin {

struct FusedLinear;

// Every low-bit type folds into one of two families, so that two sets of kernels serve them all.
//   1 bit:  weight = (2 * code - 1) * scale        2 bits:  weight = (code - 1) * scale
struct LowBitFormat {
  size_t bits = 0;
  size_t group = 0;  // Weights under one scale: 64 or 128.

  bool operator==(const LowBitFormat&) const = default;
};

// Empty for the conventional types.
std::optional<LowBitFormat> low_bit_format(gguf::Type type);

struct FoldedRow {
  std::vector<uint8_t> codes;    // In column order, lowest bits first.
  std::vector<uint16_t> scales;  // Halves.

  void fold(gguf::Type type, const uint8_t* row, size_t columns);
  // Also refuses a scale that is not finite. Rows past the stack's end, which pad a tile, are zero.
  void fold(const FusedLinear& fused, size_t row);
};

}  // namespace shohin
