#version 460
// 1-bit or 2-bit weights times FP32 activations, for devices without a fast integer dot product and for exact mode. A
// workgroup computes TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues.
//
// Each weight is built as a float by bit operations, which cost less than a conversion, and then serves every token.
#include "low_bit_threads.glsl"

const uint FP32_SIGN = 0x80000000u;
const uint FP32_FOUR = 0x40800000u;
const uint TOP_OF_MANTISSA = 0x600000u;  // Its two highest bits.

// Returns the weight of column c from the lowest field of `word`. A 1-bit code goes to the sign bit, where it turns
// -scale into +scale. A 2-bit code goes to the top of the mantissa of 4.0, which gives 4 + code, or the weight plus 5.
float weight_of(uint word, uint c, float scale) {
  const uint at_top = word << (32 - BITS - 8 * byte_of(c));
  if (BITS == 1) return uintBitsToFloat((at_top & FP32_SIGN) ^ floatBitsToUint(-scale));
  return fma(uintBitsToFloat(((at_top >> 9) & TOP_OF_MANTISSA) | FP32_FOUR), scale, -5 * scale);
}

void add_unit(uvec4 codes[THREAD_ROWS], float row_scales[THREAD_ROWS], uint first_index) {
  [[dont_unroll]] for (uint field = 0; field < FIELDS; ++field) {
    ConstFloats4 values = ConstFloats4(address_after(uvec2(operand.values), 4 * (first_index + 16 * field)));
    [[unroll]] for (uint quad = 0; quad < 4; ++quad) {
      vec4 w[THREAD_ROWS];
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        [[unroll]] for (uint i = 0; i < 4; ++i)
          w[r][i] = weight_of(codes[r][word_of(4 * quad + i)], 4 * quad + i, row_scales[r]);
      }
      [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
        const vec4 x = values.at[n * (COLUMNS / 4) + quad];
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
