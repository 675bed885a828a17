// The accumulators of the matmuls that use no cooperative matrices. Each thread sums THREAD_ROWS rows for TOKENS tokens
// over its lane's columns in registers, so that one load of activations serves several rows. The including shader
// defines row_and_lane() and accumulate().
const uint PARTIAL_TOKENS = TOKENS;
const float PARTIAL_FACTOR = 1;
#include "matmul_lanes.glsl"

const uint ROW_THREADS = THREADS / LANES;
const uint THREAD_ROWS = TILE / ROW_THREADS;
float sums[TOKENS][THREAD_ROWS];

// Returns this thread's first row in the tile, and its lane. Its other rows follow at steps of ROW_THREADS.
uvec2 row_and_lane();
void accumulate(uint row, uint lane, uint first_token);

void leave_partials(uint first_row, uint first_token) {
  [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
      sums[n][r] = 0;
  }
  const uvec2 place = row_and_lane();
  accumulate(first_row + place.x, place.y, first_token);
  [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
      partials[n * PARTIAL_STRIDE + place.y * TILE + place.x + r * ROW_THREADS] = sums[n][r];
  }
}
