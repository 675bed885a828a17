// A product in which each thread sums THREAD_ROWS rows over its lane's columns. The including shader defines the rest.
const uint PARTIAL_TOKENS = TOKENS;
const float PARTIAL_FACTOR = 1;
#include "matmul_lanes.glsl"

const uint ROW_THREADS = THREADS / LANES;
const uint THREAD_ROWS = TILE / ROW_THREADS;
float sums[TOKENS][THREAD_ROWS];

// Which of the tile's rows (the first, and each ROW_THREADS further) and which lane this thread has.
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
