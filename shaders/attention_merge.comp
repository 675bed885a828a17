#version 460
// Joins the splits of one head of one row, applies the gate, and writes the output product's operand.
#include "attention.glsl"

layout(constant_id = 8) const uint MAX_SPLITS = 32;
shared vec2 tops_and_totals[MAX_SPLITS];

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint head = gl_WorkGroupID.x;
  const uint row = gl_WorkGroupID.y;
  if (row > 0 && row >= grid.at[2]) return;
  const uint splits = grid.at[1];
  const float gate = GATED ? sigmoid(ConstFloats(projected).at[row * PROJECTED + head * QUERY_STRIDE + SIZE + t]) : 1;
  for (uint split = t; split < splits; split += THREADS) {
    tops_and_totals[split] = partials.at[partial_of(row, split, head) + QUADS].xy;
  }
  barrier();

  float top = tops_and_totals[0].x;
  for (uint split = 1; split < splits; ++split) top = max(top, tops_and_totals[split].x);
  float value = 0;
  float total = 0;
  for (uint split = 0; split < splits; ++split) {
    const float share = exp(tops_and_totals[split].x - top);
    value += share * ConstFloats(partials).at[4 * partial_of(row, split, head) + t];
    total += share * tops_and_totals[split].y;
  }
  const uint first_index = (row * HEADS + head) * SIZE;
  write_value(next, t, first_index + t, value / total * gate);
  barrier();
  if (t < SIZE / 32) write_codes(next, t, first_index / 32 + t);
}
