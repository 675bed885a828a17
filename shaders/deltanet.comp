#version 460
// A whole Gated DeltaNet mixer between its two matmuls: the convolution, the L2 norms, the delta rule and the gated RMS
// norm. deltanet.glsl has the equations and the shapes.
//
// A workgroup takes one value head of one sequence through all its tokens in the batch. The state stays in registers,
// where each of the 4 * HEAD_DIM threads holds a quarter of one column, so it is read and written once per batch.
#include "deltanet.glsl"

const uint QUARTER = HEAD_DIM / 4;
const uint STAGED = HEAD_DIM;
#include "operand_writer.glsl"

shared float convolved[3][HEAD_DIM];
shared vec2 column_sums[4][HEAD_DIM];  // The state times the key, and times the query.
shared vec4 head_sums[4];              // k.k, q.q and q.k
shared float results[HEAD_DIM];

void main() {
  const uvec4 segment = segments.at[gl_WorkGroupID.y];
  if (segment.z == 0) return;
  const uint head = gl_WorkGroupID.x;
  const uint column = gl_LocalInvocationID.x % HEAD_DIM;
  const uint part = gl_LocalInvocationID.x / HEAD_DIM;  // Also says which of q, k, v and the gate this thread reads.
  const uint channel = first_channel(part, head) + column;

  const uint head_state = head_state_offset(segment.x, head);
  const uint matrix_at = head_state + part * QUARTER * HEAD_DIM + column;
  float matrix[QUARTER];
  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    matrix[a] = segment.w == 0 ? 0 : state_slots.at[matrix_at + a * HEAD_DIM];
  vec4 window = vec4(0);
  vec4 weights = vec4(0);
  if (part != GATE) {
    [[unroll]] for (uint tap = 0; tap < 4; ++tap)
      weights[tap] = taps.at[tap * CHANNELS + channel];
    [[unroll]] for (uint tap = 0; tap < 3; ++tap)
      window[tap + 1] = segment.w == 0 ? 0 : state_slots.at[history_of(head_state, part, tap) + column];
  }
  const float norm = head_norm.at[column];

  for (uint row = segment.y; row < segment.y + segment.z; ++row) {
    window = vec4(window.yzw, projected.at[row * PROJECTED + channel]);
    const vec2 gates = decay_and_beta(row, head);
    const float decay = gates.x, beta = gates.y;
    if (part != GATE) convolved[part][column] = silu(dot(window, weights));
    barrier();

    // One pass over the state gives both S^T k and S^T q. The L2 norms are applied to those sums afterwards, and the
    // update adds (q . k) times itself to the output, so the updated state need not be read again.
    vec2 recalled = vec2(0);
    vec3 dots = vec3(0);
    [[unroll]] for (uint a = 0; a < QUARTER; ++a) {
      const vec2 kq = vec2(convolved[KEY][part * QUARTER + a], convolved[QUERY][part * QUARTER + a]);
      recalled += matrix[a] * kq;
      dots += kq.xyx * kq.xyy;
    }
    column_sums[part][column] = recalled;
    if (column == 0) head_sums[part] = vec4(dots, 0);
    barrier();

    recalled = column_sums[0][column] + column_sums[1][column] + column_sums[2][column] + column_sums[3][column];
    dots = (head_sums[0] + head_sums[1] + head_sums[2] + head_sums[3]).xyz;
    const vec2 unit = inversesqrt(dots.xy + epsilon);
    const float update = unit.x * beta * (convolved[VALUE][column] - decay * unit.x * recalled.x);
    [[unroll]] for (uint a = 0; a < QUARTER; ++a)
      matrix[a] = matrix[a] * decay + convolved[KEY][part * QUARTER + a] * update;
    const float result = (decay * recalled.y + dots.z * update) * unit.y * inversesqrt(float(HEAD_DIM));
    if (part == GATE) results[column] = result;
    barrier();

    const uint first_index = row * WIDTH + output_column(head);
    if (part == GATE) {
      vec4 squares = vec4(0);
      [[unroll]] for (uint i = 0; i < HEAD_DIM; ++i)
        squares[i % 4] += results[i] * results[i];
      const float scale = inversesqrt(dot(squares, vec4(1)) / float(HEAD_DIM) + epsilon);
      write_value(next, column, first_index + column, result * scale * norm * silu(window.w));
    }
    barrier();
    if (part == GATE && column < HEAD_DIM / 32) pack_group(next, column, row, WIDTH, output_column(head) + 32 * column);
  }

  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    state_slots.at[matrix_at + a * HEAD_DIM] = matrix[a];
  if (part != GATE) {
    [[unroll]] for (uint tap = 0; tap < 3; ++tap)
      state_slots.at[history_of(head_state, part, tap) + column] = window[tap + 1];
  }
}
