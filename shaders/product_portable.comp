#version 460
// Low-bit weights times f32 activations: for devices without a fast integer dot product, and for exact mode.
#include "low_bit.glsl"

// A code put at the top of the mantissa of 4.0 gives 4 + 2c (1 bit) or 4 + c (2 bits), which is the weight plus 5.
vec4 four_weights(uint word, uint field) {
  const uvec4 at_top = uvec4(word) << uvec4(24, 16, 8, 0) + (8 - BITS * (field + 1));
  return uintBitsToFloat(at_top >> 9 & ((1u << BITS) - 1) << (23 - BITS) | 0x40800000u) - 5.0;
}

void multiply_unit(uvec4 codes[THREAD_ROWS], uint first_index, out float products[THREAD_ROWS]) {
  [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
    products[r] = 0;
  for (uint field = 0; field < FIELDS; ++field) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const vec4 x = ConstFloats4(operand.values).at[first_index / 4 + 4 * field + i];
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
        products[r] += dot(four_weights(codes[r][i], field), x);
    }
  }
}
