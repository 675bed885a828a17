// The loop over columns that matmul_int8.comp and matmul_f32.comp share. The including shader defines add_unit().
//
// A thread takes every LANES-th unit (see low_bit.glsl) of its THREAD_ROWS rows. It loads IN_FLIGHT units before it
// uses the first, which hides the latency of memory. A turn past the last unit reads that unit again with a scale of
// zero.
#include "matmul.glsl"
#include "low_bit.glsl"
#include "matmul_threads.glsl"

layout(constant_id = IN_FLIGHT_ID) const uint IN_FLIGHT = 1;  // Units that a thread loads before it uses the first.

// Adds the dot product of each row's unit and each token to `sums`. The first token's values start at `first_index`.
void add_unit(uvec4 codes[THREAD_ROWS], float row_scales[THREAD_ROWS], uint first_index);

uvec2 row_and_lane() { return uvec2(gl_LocalInvocationID.x % ROW_THREADS, gl_LocalInvocationID.x / ROW_THREADS); }

void accumulate(uint row, uint lane, uint first_token) {
  [[dont_unroll]] for (uint first = lane; first < UNITS; first += IN_FLIGHT * LANES) {
    uvec4 codes[IN_FLIGHT][THREAD_ROWS];
    uint scale_pairs[IN_FLIGHT][THREAD_ROWS];
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const uint unit = min(first + i * LANES, UNITS - 1);
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        codes[i][r] = ConstWords4(weights).at[unit_index(row + r * ROW_THREADS, unit)];
        scale_pairs[i][r] = scale_pair(row + r * ROW_THREADS, unit);
      }
    }
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const bool inside = first + i * LANES < UNITS;
      float row_scales[THREAD_ROWS];
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
        row_scales[r] = inside ? unpackHalf2x16(scale_pairs[i][r] >> (16 * (row % 2))).x : 0;
      add_unit(codes[i], row_scales, first_token * COLUMNS + min(first + i * LANES, UNITS - 1) * UNIT_COLUMNS);
    }
  }
}
