#version 460
// 1-bit or 2-bit weights times int8 activations, with integer dot products of four bytes (DP4A). A workgroup computes
// TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues. matmul_f32.comp is the portable
// version.
//
// A code c stands for 2c - 1 or c - 1, so sum(w x) is 2 sum(c x) - sum(x) or sum(c x) - sum(x). The last term is the
// same for every row and comes with the operand, so the codes go into the dot product as they are.
#extension GL_EXT_integer_dot_product : require
#include "low_bit_threads.glsl"

// A field is masked where it lies and is not shifted down. Its dot product is therefore too large by a power of two,
// which is divided out of the activations' step.
void multiply_unit(uvec4 codes[THREAD_ROWS], uint first_index, out float products[THREAD_ROWS]) {
  const uint EACH_BYTE = 0x01010101u;
  const uint FIELD_MASK = EACH_BYTE * ((1u << BITS) - 1);
  vec4 steps[FIELDS / 4];
  float offset = 0;
  [[unroll]] for (uint i = 0; i < FIELDS / 4; ++i) {
    steps[i] = ConstFloats4(operand.steps).at[first_index / 64 + i];
    offset -= steps[i].y + steps[i].w;
  }
  [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
    products[r] = offset;
  [[unroll]] for (uint field = 0; field < FIELDS; field += 2) {
    const ivec4 low = ivec4(ConstWords4(operand.packed).at[first_index / 16 + field]);
    const ivec4 high = ivec4(ConstWords4(operand.packed).at[first_index / 16 + field + 1]);
    const float step = steps[field / 4][field % 4] * (BITS == 1 ? 2.0 : 1.0) / float(1u << (BITS * field));
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
      const uvec4 low_codes = codes[r] & (FIELD_MASK << (BITS * field));
      const uvec4 high_codes = codes[r] & (FIELD_MASK << (BITS * (field + 1)));
      int sum = 0;
      [[unroll]] for (uint i = 0; i < 4; ++i)
        sum += dotPacked4x8EXT(high[i], high_codes[i]);
      sum >>= BITS;
      [[unroll]] for (uint i = 0; i < 4; ++i)
        sum += dotPacked4x8EXT(low[i], low_codes[i]);
      products[r] = fma(step, float(sum), products[r]);
    }
  }
}

void add_unit(uvec4 codes[THREAD_ROWS], float row_scales[THREAD_ROWS], uint first_index) {
  [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
    float products[THREAD_ROWS];
    multiply_unit(codes, first_index + n * COLUMNS, products);
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
      sums[n][r] = fma(row_scales[r], products[r], sums[n][r]);
  }
}
