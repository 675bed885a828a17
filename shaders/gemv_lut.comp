#version 460
// The portable matmul by table lookup: 1-bit or 2-bit weights times FP32 activations. A workgroup computes TILE rows
// for one or two TOKENS, and matmul.glsl has the shapes and the epilogues.
//
// A nibble of codes stands for four 1-bit weights or two 2-bit ones, so its dot product with their activations has only
// 16 possible values, whatever the row. Each thread builds that table for one nibble of a unit. One read of shared
// memory then replaces up to four multiply-adds in every row.
#include "matmul.glsl"
#include "low_bit.glsl"
#include "matmul_threads.glsl"

layout(constant_id = IN_FLIGHT_ID) const uint IN_FLIGHT = 1;  // Units that a thread loads before it uses the first.
const uint NIBBLES = 32;                                      // Nibbles per unit, and so threads per lane.
const uint LOW_NIBBLES = 0x0f0f0f0fu;
const uint NIBBLE_FIELDS = 4 / BITS;

shared float tables[TOKENS * THREADS * TABLE_STRIDE];  // [token][lane][low or high nibble][column of a field]

uvec2 row_and_lane() { return uvec2(gl_LocalInvocationID.x % NIBBLES, gl_LocalInvocationID.x / NIBBLES); }

vec4 own_values(uint unit, uint token) {
  const uint nibble = gl_LocalInvocationID.x % NIBBLES;
  const uint first = token * COLUMNS + unit * UNIT_COLUMNS + nibble / 16 * 16 * NIBBLE_FIELDS + nibble % 16;
  vec4 values = vec4(0);
  [[unroll]] for (uint field = 0; field < NIBBLE_FIELDS; ++field)
    values[field] = ConstFloats(operand.values).at[first + 16 * field];
  return values;
}

void share_table(uint table, vec4 x) {
  const vec4 EVEN = vec4(-1, 1, -1, 1), ODD = vec4(-1, -1, 1, 1), TERNARY = vec4(-1, 0, 1, 2);
  const vec4 low = BITS == 1 ? EVEN * x.x + ODD * x.y : TERNARY * x.x;
  const vec4 high = BITS == 1 ? EVEN * x.z + ODD * x.w : TERNARY * x.y;
  [[unroll]] for (uint entry = 0; entry < 16; ++entry)
    tables[(table * THREADS + gl_LocalInvocationID.x) * TABLE_STRIDE + entry] = low[entry % 4] + high[entry / 4];
}

// Returns the dot product of a unit with the activations of each table.
vec2 lut_sums(uvec4 codes, uint lane) {
  vec2 nibble_sums[2] = {vec2(0), vec2(0)};
  [[unroll]] for (uint c = 0; c < 16; ++c) {
    [[unroll]] for (uint high = 0; high < 2; ++high) {
      const uint entry = bitfieldExtract((codes[word_of(c)] >> (4 * high)) & LOW_NIBBLES, int(8 * byte_of(c)), 8);
      [[unroll]] for (uint table = 0; table < TOKENS; ++table)
        nibble_sums[high][table] += tables[(table * THREADS + lane * NIBBLES + 16 * high + c) * TABLE_STRIDE + entry];
    }
  }
  return nibble_sums[0] + nibble_sums[1];
}

void accumulate(uint row, uint lane, uint first_token) {
  [[dont_unroll]] for (uint first = 0; first < UNITS; first += IN_FLIGHT * LANES) {
    uvec4 codes[IN_FLIGHT][THREAD_ROWS];
    uint scale_pairs[IN_FLIGHT][THREAD_ROWS];
    vec4 values[IN_FLIGHT][TOKENS];
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const uint unit = min(first + i * LANES + lane, UNITS - 1);
      [[unroll]] for (uint n = 0; n < TOKENS; ++n)
        values[i][n] = own_values(unit, first_token + n);
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        codes[i][r] = ConstWords4(weights).at[unit_index(row + r * ROW_THREADS, unit)];
        scale_pairs[i][r] = scale_pair(row + r * ROW_THREADS, unit);
      }
    }
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      if (first + i * LANES >= UNITS) break;
      barrier();
      [[unroll]] for (uint n = 0; n < TOKENS; ++n)
        share_table(n, values[i][n]);
      barrier();
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        const float scale =
            first + i * LANES + lane < UNITS ? unpackHalf2x16(scale_pairs[i][r] >> (16 * (row % 2))).x : 0;
        const vec2 products = lut_sums(codes[i][r], lane);
        [[unroll]] for (uint n = 0; n < TOKENS; ++n)
          sums[n][r] = fma(scale, products[n], sums[n][r]);
      }
    }
  }
}
