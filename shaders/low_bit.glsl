// The walk over 1-bit and 2-bit weights. They lie as [tile][unit][row], where a unit is 16 bytes of one row.
// Field k of a unit's byte i holds its weight 16 * k + i, so that masking one field of a word gives four neighbouring
// weights as bytes. Scales are halves, as [tile][group][row]. The including shader defines multiply_unit().
#include "product.glsl"

layout(constant_id = 7) const uint BITS = 1;
layout(constant_id = 8) const uint GROUP = 128;
layout(constant_id = 9) const uint IN_FLIGHT = 1;  // Units that a thread loads before it uses the first.
const uint FIELDS = 8 / BITS;
const uint UNIT_COLUMNS = 16 * FIELDS;
const uint UNITS = COLUMNS / UNIT_COLUMNS;

// For each of this thread's rows, the unit's product with the operand from `first_index` on, without the scale.
void multiply_unit(uvec4 codes[THREAD_ROWS], uint first_index, out float products[THREAD_ROWS]);

uvec2 row_and_lane() { return uvec2(gl_LocalInvocationID.x % ROW_THREADS, gl_LocalInvocationID.x / ROW_THREADS); }

void accumulate(uint tile, uint row, uint lane, uint first_token) {
  [[dont_unroll]] for (uint first = lane; first < UNITS; first += IN_FLIGHT * LANES) {
    uvec4 codes[IN_FLIGHT][THREAD_ROWS];
    uint scale_pairs[IN_FLIGHT][THREAD_ROWS];
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const uint unit = min(first + i * LANES, UNITS - 1);
      const uint group = tile * (COLUMNS / GROUP) + unit * UNIT_COLUMNS / GROUP;
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        codes[i][r] = ConstWords4(weights).at[(tile * UNITS + unit) * TILE + row + r * ROW_THREADS];
        scale_pairs[i][r] = scales.at[(group * TILE + row + r * ROW_THREADS) / 2];
      }
    }
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const bool inside = first + i * LANES < UNITS;
      const uint unit = min(first + i * LANES, UNITS - 1);
      [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
        float products[THREAD_ROWS];
        multiply_unit(codes[i], (first_token + n) * COLUMNS + unit * UNIT_COLUMNS, products);
        [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
          const float scale = unpackHalf2x16(scale_pairs[i][r] >> 16 * (row % 2)).x;
          sums[n][r] = fma(inside ? scale : 0, products[r], sums[n][r]);
        }
      }
    }
  }
}
