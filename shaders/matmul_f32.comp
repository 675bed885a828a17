#version 460
// Low-bit weights times f32 activations: for devices without a fast integer dot product, and for exact mode.
#include "low_bit_threads.glsl"

// From a word whose lowest field is the one wanted. A 2-bit code at the top of the mantissa of 4.0 is its weight
// plus 5.
float weight_of(uint word, uint c, float scale) {
  const uint at_top = word << 32 - BITS - 8 * byte_of(c);
  if (BITS == 1) return uintBitsToFloat(at_top & 0x80000000u ^ floatBitsToUint(-scale));
  return fma(uintBitsToFloat(at_top >> 9 & 0x600000u | 0x40800000u), scale, -5 * scale);
}

// Each weight is made once and serves every token.
void add_unit(uvec4 codes[THREAD_ROWS], float row_scales[THREAD_ROWS], uint first_index) {
  [[dont_unroll]] for (uint field = 0; field < FIELDS; ++field) {
    [[unroll]] for (uint quad = 0; quad < 4; ++quad) {
      vec4 w[THREAD_ROWS];
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        [[unroll]] for (uint i = 0; i < 4; ++i)
          w[r][i] = weight_of(codes[r][word_of(4 * quad + i)], 4 * quad + i, row_scales[r]);
      }
      ConstFloats4 values = ConstFloats4(operand.values);
      [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
        const vec4 x = values.at[first_index / 4 + 4 * field + n * (COLUMNS / 4) + quad];
        [[unroll]] for (uint i = 0; i < 4; ++i) {
          [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
            sums[n][r] = fma(w[r][i], x[i], sums[n][r]);
        }
      }
    }
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
      codes[r] >>= BITS;
  }
}
