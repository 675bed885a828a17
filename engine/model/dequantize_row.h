#pragma once

#include <span>

#include "gguf/types.h"
#include "platform/bytes.h"
#include "platform/fp16.h"

namespace shohin {

struct PortableFp16 {
  static float from_fp16(uint16_t bits) { return fp16_to_float(bits); }
  static void fp16_to_floats(const uint8_t* from, size_t count, float* to) {
    for (size_t i = 0; i < count; ++i) to[i] = fp16_to_float(load_unaligned<uint16_t>(from + 2 * i));
  }
};

// Dequantizes a row of any runnable type. This is meant for embedding rows and small vectors, not for hot loops.
void dequantize_row(gguf::Type type, const uint8_t* row, std::span<float> weights);

}  // namespace shohin
