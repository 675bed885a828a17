#version 460
// The small-batch matmul for devices that can run narrow.glsl: 1-bit or 2-bit weights times up to 64 tokens. A
// workgroup computes TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues. As in
// gemv_coopmat.comp, each subgroup takes one of LANES shares of the columns for a share of the rows.
//
// A pair of weights costs one AND. The codes stay in the mantissa and are read as subnormal FP16 numbers, so a code at
// bit 4 + k is worth code * 2^(k - 20). The operand's values were divided by 2^k to match (see operand.glsl). A weight
// is 2 code - 1 or code - 1, so each unit's sums start from minus the sum of its activations, and its scale is applied
// once to the result.
#include "matmul.glsl"
#include "narrow.glsl"
#include "low_bit.glsl"

layout(constant_id = IN_FLIGHT_ID) const uint IN_FLIGHT = 1;  // The most units that a subgroup loads ahead.

const uint PARTIAL_TOKENS = TOKENS;
#define PARTIAL_FACTOR (FP16_HEADROOM * (BITS == 1 ? 2097152.0 : 1048576.0))  // 2^21 or 2^20
#include "matmul_lanes.glsl"

const uint ROW_SHARES = THREADS / SUBGROUP / LANES;
const uint DOWN = TILE / ROW_SHARES / 16;  // Always even, so a subgroup has whole bands.
const uint ACROSS = (TOKENS + 7) / 8;
// A lane's units are divided as evenly as possible among the turns of the loop.
const uint LANE_UNITS = (UNITS + LANES - 1) / LANES;
const uint TURNS = (LANE_UNITS + IN_FLIGHT - 1) / IN_FLIGHT;
const uint TURN_UNITS = (LANE_UNITS + TURNS - 1) / TURNS;

vec4 totals[DOWN][ACROSS];

// Returns this thread's words of two rows of matrix m, and their two scales. The matrix's rows g and g + 8 stand for
// the weights' rows 2g and 2g + 1, because the scales of those share a word.
uvec3 load_unit(uint first_row, uint m, uint unit) {
  const uint row = first_row + m / 2 * 32;
  const uint g = gl_SubgroupInvocationID / 4;
  const uint word = 4 * (unit_index(row, unit) + 2 * g) + gl_SubgroupInvocationID % 4;
  ConstWords codes = ConstWords(address_after(uvec2(weights), 4 * word));
  ConstWords pairs = ConstWords(address_after(uvec2(scales), 4 * (scale_index(row, unit) + g)));
  return uvec3(codes.at[m % 2 * 64], codes.at[m % 2 * 64 + 4], pairs.at[m % 2 * 8]);
}

// The nibble that holds the field moves to bits 4 to 7 of each half of the word. One shift serves the whole nibble.
NarrowLeft codes_of(uvec2 words, uint field) {
  uvec4 pairs;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint nibble = i % 2 * 2 + BITS * field / 4;
    const uint moved = nibble == 0 ? words[i / 2] << 4 : words[i / 2] >> (4 * (nibble - 1));
    pairs[i] = moved & (((2 * BITS - 1) * BOTH_FP16) << (4 + BITS * field % 4));
  }
  return left_of(pairs);
}

// Returns -2^-21 times the sum of a 1-bit unit's activations, from the four group sums that a token's threads hold. A
// 2-bit unit has two groups and counts each twice, which gives the -2^-20 that it needs.
NarrowSums offsets_of(uint group_sum) {
  // These are -1 for the high part of a group's sum, and -2^-8 for the low part. The remaining 2^-16 is applied in
  // FP32, because a compiler may flush a subnormal constant even where the device keeps subnormal operands.
  const uint WEIGHTS_OF_PARTS = 0x9c00bc00u;
  return coopMatMulAdd(left_of(uvec4(WEIGHTS_OF_PARTS)), right_of(uvec2(group_sum, 0)), NarrowSums(0)) * (1.0 / 65536);
}

// A unit past the end of the row is the last one again, with a scale of zero.
void add_unit(uvec3 loaded[DOWN], uint unit, uint first_token) {
  const uint t = gl_SubgroupInvocationID % 4;
  // In a batch of fewer than eight, the spare threads repeat its tokens, which costs no further memory traffic.
  const uint token = first_token + gl_SubgroupInvocationID / 4 % TOKENS;
  const uint first = fragment_index(token, COLUMNS, 0) + min(unit, UNITS - 1) * UNIT_COLUMNS;
  ConstWords4 values = ConstWords4(address_after(uvec2(operand.packed), 16 * (first + t)));
  ConstWords group_sums = ConstWords(address_after(uvec2(operand.steps), first + 32 * (t % (UNIT_COLUMNS / 32))));
  NarrowSums sums[DOWN][ACROSS];
  [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
    const NarrowSums offsets = offsets_of(group_sums.at[fragment_index(8 * n, COLUMNS, 0) / 4]);
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      sums[m][n] = offsets;
  }
  [[unroll]] for (uint field = 0; field < FIELDS; field += 2) {
    uvec4 tokens[ACROSS];
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      tokens[n] = values.at[fragment_index(8 * n, COLUMNS, 16 * field)];
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      [[unroll]] for (uint m = 0; m < DOWN; ++m) {
        const NarrowLeft codes = codes_of(loaded[m].xy, field + i);
        [[unroll]] for (uint n = 0; n < ACROSS; ++n)
          sums[m][n] = coopMatMulAdd(codes, right_of(i == 0 ? tokens[n].xy : tokens[n].zw), sums[m][n]);
      }
    }
  }
  const bool inside = TURNS * TURN_UNITS * LANES == UNITS || unit < UNITS;
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      totals[m][n] += unpackHalf2x16(inside ? loaded[m].z : 0).xxyy * own_sums(sums[m][n]);
  }
}

void leave_partials(uint first_row, uint first_token) {
  const uint own_row = gl_SubgroupID % ROW_SHARES * DOWN * 16;
  const uint lane = gl_SubgroupID / ROW_SHARES;
  uvec3 coming[TURN_UNITS][DOWN];
  [[unroll]] for (uint i = 0; i < TURN_UNITS; ++i) {
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      coming[i][m] = load_unit(first_row + own_row, m, min(lane + i * LANES, UNITS - 1));
  }
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      totals[m][n] = vec4(0);
  }
  [[dont_unroll]] for (uint turn = 0; turn < TURNS; ++turn) {
    [[unroll]] for (uint i = 0; i < TURN_UNITS; ++i) {
      const uint unit = lane + (turn * TURN_UNITS + i) * LANES;
      uvec3 loaded[DOWN];
      [[unroll]] for (uint m = 0; m < DOWN; ++m) {
        loaded[m] = coming[i][m];
        if (TURNS > 1) coming[i][m] = load_unit(first_row + own_row, m, min(unit + TURN_UNITS * LANES, UNITS - 1));
      }
      add_unit(loaded, unit, first_token);
    }
  }
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        const uint token = 8 * n + gl_SubgroupInvocationID % 4 * 2 + i % 2;
        const uint row = own_row + 16 * m + gl_SubgroupInvocationID / 4 * 2 + i / 2;
        if (token < TOKENS) partials[token * PARTIAL_STRIDE + lane * TILE + row] = totals[m][n][i];
      }
    }
  }
}
