#version 460
// The small-batch matmul: 1-bit or 2-bit weights times a few tokens of FP16 activations, with cooperative matrices. A
// workgroup computes TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues.
//
// A small batch has too few outputs to fill a GPU, so the columns are split too (split-K): each subgroup takes one of
// LANES shares of the columns for a share of the rows. Activations are loaded straight from memory, and the next
// weights are fetched while the current ones are multiplied.
#include "matmul.glsl"
#include "low_bit_fragments.glsl"

const uint PARTIAL_TOKENS = TOKENS < SIDE ? SIDE : TOKENS;
const float PARTIAL_FACTOR = FP16_HEADROOM;
#include "matmul_lanes.glsl"

const uint ROW_SHARES = THREADS / SUBGROUP / LANES;
const uint DOWN = TILE / ROW_SHARES / SIDE;
const uint ACROSS = PARTIAL_TOKENS / SIDE;
// Lavapipe treats a subgroup barrier as a workgroup barrier. So where weights pass through shared memory, all lanes
// make the same number of turns, and the extra turns get a scale of zero.
const uint WALKED_UNITS = IN_REGISTERS ? UNITS : (UNITS + LANES - 1) / LANES * LANES;

void leave_partials(uint first_row, uint first_token) {
  const uint own_row = gl_SubgroupID % ROW_SHARES * DOWN * SIDE;
  const uint lane = gl_SubgroupID / ROW_SHARES;
  Sums sums[DOWN][ACROSS];
  Fragment coming[DOWN];
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    coming[m] = load_fragment(first_row + own_row + m * SIDE, min(lane, UNITS - 1));
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      sums[m][n] = Sums(0);
  }
  [[dont_unroll]] for (uint unit = lane; unit < WALKED_UNITS; unit += LANES) {
    Fragment fragments[DOWN];
    [[unroll]] for (uint m = 0; m < DOWN; ++m) {
      fragments[m] = coming[m];
      [[unroll]] for (uint i = 0; i < WORDS; ++i)
        fragments[m].scale_pairs[i] = IN_REGISTERS || unit < UNITS ? coming[m].scale_pairs[i] : 0;
      coming[m] = load_fragment(first_row + own_row + m * SIDE, min(unit + LANES, UNITS - 1));
    }
    const uint first = fp16_index(first_token, COLUMNS, min(unit, UNITS - 1) * UNIT_COLUMNS);
    [[unroll]] for (uint column = 0; column < loop_end(UNIT_COLUMNS); column += SIDE) {
      Right tokens[ACROSS];
      [[unroll]] for (uint n = 0; n < ACROSS; ++n)
        coopMatLoad(tokens[n], ConstWords4(operand.packed).at, first + fp16_index(n * SIDE, COLUMNS, column), 2,
                    BY_COLUMNS);
      [[unroll]] for (uint m = 0; m < DOWN; ++m) {
        const Left matrix = weights_of(fragments[m], column);
        [[unroll]] for (uint n = 0; n < ACROSS; ++n)
          sums[m][n] = coopMatMulAdd(matrix, tokens[n], sums[m][n]);
      }
    }
  }
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      coopMatStore(sums[m][n], partials, n * SIDE * PARTIAL_STRIDE + lane * TILE + own_row + m * SIDE, PARTIAL_STRIDE,
                   BY_COLUMNS);
  }
}
