#version 460
// A whole Gated DeltaNet mixer between its two matmuls: the convolution, the L2 norms, the delta rule and the gated RMS
// norm. deltanet.glsl has the equations and the shapes.
//
// A workgroup takes one value head of one sequence through all its tokens in the batch. The state stays in registers,
// where each of the 4 * HEAD_DIM threads holds a quarter of one column, so it is read and written once per batch.
// Only the delta rule must go token by token. What comes before and after it is done for ROWS tokens at a time.
#include "deltanet.glsl"

layout(constant_id = ROWS_ID) const uint ROWS = 1;
const uint QUARTER = HEAD_DIM / 4;
const uint STAGED = ROWS * HEAD_DIM;
#include "operand_writer.glsl"

shared float inputs[ROWS][4][HEAD_DIM];  // The convolved query, key and value, and the output gate.
shared vec2 gates[ROWS];
shared vec4 head_sums[ROWS][4];  // Each quarter's k.k, q.q and q.k.
// The state times the key, and times the query. Even and odd tokens have a copy each, which saves a barrier.
shared vec2 column_sums[2][4][HEAD_DIM];
shared float results[ROWS][HEAD_DIM];
float matrix[QUARTER];

vec2 key_and_query(uint token, uint i) { return vec2(inputs[token][KEY][i], inputs[token][QUERY][i]); }

void sum_head(uint token, uint part) {
  vec3 dots = vec3(0);
  [[unroll]] for (uint a = 0; a < QUARTER; ++a) {
    const vec2 kq = key_and_query(token, part * QUARTER + a);
    dots += kq.xyx * kq.xyy;
  }
  head_sums[token][part] = vec4(dots, 0);
}

// One pass over the state gives both S^T k and S^T q. The L2 norms are applied to those sums afterwards, and the update
// adds (q . k) times itself to the output, so the updated state need not be read again.
void apply_delta_rule(uint token, uint part, uint column) {
  vec2 recalled = vec2(0);
  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    recalled += matrix[a] * key_and_query(token, part * QUARTER + a);
  column_sums[token % 2][part][column] = recalled;
  barrier();

  recalled = vec2(0);
  vec3 dots = vec3(0);
  [[unroll]] for (uint i = 0; i < 4; ++i)
    recalled += column_sums[token % 2][i][column], dots += head_sums[token][i].xyz;
  const float decay = gates[token].x, beta = gates[token].y;
  const vec2 unit = inversesqrt(dots.xy + epsilon);
  const float update = unit.x * beta * (inputs[token][VALUE][column] - decay * unit.x * recalled.x);
  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    matrix[a] = matrix[a] * decay + inputs[token][KEY][part * QUARTER + a] * update;
  if (part == GATE)
    results[token][column] = (decay * recalled.y + dots.z * update) * unit.y * inversesqrt(float(HEAD_DIM));
}

void write_outputs(uint first_row, uint count, uint head, float norm) {
  const uint t = gl_LocalInvocationID.x;
  const uint column = t % HEAD_DIM;
  for (uint token = t / HEAD_DIM; token < count; token += 4) {
    vec4 squares = vec4(0);
    [[unroll]] for (uint i = 0; i < HEAD_DIM; ++i)
      squares[i % 4] += results[token][i] * results[token][i];
    const float scale = inversesqrt(dot(squares, vec4(1)) / float(HEAD_DIM) + epsilon);
    write_value(next, token * HEAD_DIM + column, (first_row + token) * WIDTH + output_column(head) + column,
                results[token][column] * scale * norm * inputs[token][GATE][column]);
  }
  barrier();
  if (32 * t < count * HEAD_DIM)
    pack_group(next, t, first_row + 32 * t / HEAD_DIM, WIDTH, output_column(head) + 32 * t % HEAD_DIM);
}

void main() {
  const uvec4 segment = segments.at[gl_WorkGroupID.y];
  if (segment.z == 0) return;
  const uint head = gl_WorkGroupID.x;
  const uint column = gl_LocalInvocationID.x % HEAD_DIM;
  const uint part = gl_LocalInvocationID.x / HEAD_DIM;  // Also says which of q, k, v and the gate this thread reads.
  const uint channel = first_channel(part, head) + column;

  const uint head_state = head_state_offset(segment.x, head);
  Floats state = Floats(address_after(uvec2(state_slots), 4 * (head_state + part * QUARTER * HEAD_DIM + column)));
  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    matrix[a] = segment.w == 0 ? 0 : state.at[a * HEAD_DIM];
  vec4 window = vec4(0);
  vec4 weights = vec4(0);
  if (part != GATE) {
    [[unroll]] for (uint tap = 0; tap < 4; ++tap)
      weights[tap] = taps.at[tap * CHANNELS + channel];
    [[unroll]] for (uint tap = 0; tap < 3; ++tap)
      window[tap + 1] = segment.w == 0 ? 0 : state_slots.at[history_of(head_state, part, tap) + column];
  }
  const float norm = head_norm.at[column];

  const uint end = segment.y + segment.z;
  [[dont_unroll]] for (uint first_row = segment.y; first_row < end; first_row += ROWS) {
    const uint count = min(ROWS, end - first_row);
    float loaded[ROWS];
    [[unroll]] for (uint token = 0; token < ROWS; ++token)
      loaded[token] = projected.at[min(first_row + token, end - 1) * PROJECTED + channel];
    if (gl_LocalInvocationID.x < count)
      gates[gl_LocalInvocationID.x] = decay_and_beta(first_row + gl_LocalInvocationID.x, head);
    [[unroll]] for (uint token = 0; token < ROWS; ++token) {
      if (token >= count) continue;
      window = vec4(window.yzw, loaded[token]);
      inputs[token][part][column] = silu(part == GATE ? window.w : dot(window, weights));
    }
    barrier();
    if (column < count) sum_head(column, part);
    [[dont_unroll]] for (uint token = 0; token < count; ++token)
      apply_delta_rule(token, part, column);
    barrier();
    write_outputs(first_row, count, head, norm);
  }

  [[unroll]] for (uint a = 0; a < QUARTER; ++a)
    state.at[a * HEAD_DIM] = matrix[a];
  if (part != GATE) {
    [[unroll]] for (uint tap = 0; tap < 3; ++tap)
      state_slots.at[history_of(head_state, part, tap) + column] = window[tap + 1];
  }
}
