#pragma once

#include <span>

#include "gguf/types.h"
#include "platform/bytes.h"
#include "platform/half.h"

namespace shohin {

struct PortableHalves {
  static float half(uint16_t bits) { return half_to_float(bits); }
  static void widen_halves(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; ++i) to[i] = half_to_float(load_unaligned<uint16_t>(from + 2 * i));
  }
};

// A row of any runnable type, as floats. For embedding rows and small vectors, not for hot loops.
void decode_row(gguf::Type type, const uint8_t* row, std::span<float> weights);

}  // namespace shohin
