#version 460
// Joins the splits of attention for one head of one token, applies the output gate, and writes the operand of the
// output matmul, [tokens][HEADS * HEAD_DIM].
//
// Split s left its top score m_s, the sum l_s of its weights exp(score - m_s), and its weighted values o_s. With m the
// largest m_s, the result is sum(exp(m_s - m) o_s) / sum(exp(m_s - m) l_s). LANES groups of threads each join some of
// the splits in this way, and the first group then joins their results in the same way.
#include "attention.glsl"

layout(constant_id = MAX_SPLITS_ID) const uint MAX_SPLITS = 32;
const uint LANES = THREADS / QUADS;
const uint STAGED = HEAD_DIM;
#include "operand_writer.glsl"

shared vec2 tops_and_totals[MAX_SPLITS];
shared vec4 lane_values[THREADS];
shared vec2 lane_tops_and_totals[LANES];

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint head = gl_WorkGroupID.x;
  const uint row = gl_WorkGroupID.y;
  if (row > 0 && row >= batch.num_tokens) return;
  const uint splits = batch.attention_grid.y;
  const vec4 gate =
      GATED && t < QUADS ? projected.at[(row * PROJECTED + head * QUERY_STRIDE + HEAD_DIM) / 4 + t] : vec4(0);
  for (uint split = t; split < splits; split += THREADS)
    tops_and_totals[split] = partials.at[partial_of(row, split, head) + QUADS].xy;
  barrier();

  const uint lane = t / QUADS;
  float top = HIDDEN;
  for (uint split = lane; split < splits; split += LANES) top = max(top, tops_and_totals[split].x);
  vec4 value = vec4(0);
  float total = 0;
  for (uint first = lane; first < splits; first += 4 * LANES) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint split = min(first + i * LANES, splits - 1);
      const float share = split == first + i * LANES ? exp(tops_and_totals[split].x - top) : 0;
      value += share * ConstFloats4(partials).at[partial_of(row, split, head) + t % QUADS];
      total += share * tops_and_totals[split].y;
    }
  }
  lane_values[t] = value;
  if (t % QUADS == 0) lane_tops_and_totals[lane] = vec2(top, total);
  barrier();

  if (t < QUADS) {
    [[unroll]] for (uint i = 1; i < LANES; ++i)
      top = max(top, lane_tops_and_totals[i].x);
    value = vec4(0), total = 0;
    [[unroll]] for (uint i = 0; i < LANES; ++i) {
      const float share = exp(lane_tops_and_totals[i].x - top);
      value += share * lane_values[i * QUADS + t];
      total += share * lane_tops_and_totals[i].y;
    }
    if (GATED) value *= vec4(sigmoid(gate.x), sigmoid(gate.y), sigmoid(gate.z), sigmoid(gate.w));
    write_quad(next, 4 * t, (row * HEADS + head) * HEAD_DIM + 4 * t, value / total);
  }
  barrier();
  if (t < HEAD_DIM / 32) pack_group(next, t, row, HEADS * HEAD_DIM, head * HEAD_DIM + 32 * t);
}
