#version 460
// The second DeltaNet step of a large batch: the delta rule, token by token. It reads q, k, v and the gates from
// `scanned`, replaces v with S^T q, and updates the state slot. deltanet.glsl has the equations.
//
// The columns of S are independent of each other, so a workgroup takes only a few of them through all of a sequence's
// tokens, and many workgroups run at once. LANES threads share a column, which stays in their registers. The next CHUNK
// tokens are fetched while the current ones are computed.
#include "deltanet.glsl"
#include "subgroup.glsl"

layout(constant_id = LANES_ID) const uint LANES = 8;
const uint CHUNK = 8;  // Tokens that pass through shared memory together.
const uint OWN_COLUMNS = THREADS / LANES;
const uint LANE_QUADS = QUADS / LANES;
const uint TOKEN_QUADS = 2 * QUADS + OWN_COLUMNS / 4;
const uint THREAD_QUADS = (CHUNK * TOKEN_QUADS + THREADS - 1) / THREADS;

shared vec4 inputs[CHUNK * TOKEN_QUADS];  // q, k and these columns of v.
shared vec2 gates[CHUNK];
vec4 fetched[THREAD_QUADS];
vec2 fetched_gates;
// S is `faded` times this. Collecting the decay in one factor saves multiplying every element at every token.
vec4 state[LANE_QUADS];
float faded = 1;

void fetch_chunk(uint first_row, uint last_row, uint head, uint first_column) {
  const uint t = gl_LocalInvocationID.x;
  [[unroll]] for (uint i = 0; i < THREAD_QUADS; ++i) {
    const uint quad = (i * THREADS + t) % TOKEN_QUADS;
    const uint part = quad / QUADS;
    const uint at = (first_channel(part, head) + (part == VALUE ? first_column : 0)) / 4 + quad % QUADS;
    fetched[i] = Floats4(scanned).at[min(first_row + (i * THREADS + t) / TOKEN_QUADS, last_row) * (SCANNED / 4) + at];
  }
  fetched_gates = ConstFloats2(scanned).at[(min(first_row + t % CHUNK, last_row) * SCANNED + CHANNELS) / 2 + head];
}

void share_chunk() {
  const uint t = gl_LocalInvocationID.x;
  barrier();
  [[unroll]] for (uint i = 0; i < THREAD_QUADS; ++i) {
    if (i * THREADS + t < CHUNK * TOKEN_QUADS) inputs[i * THREADS + t] = fetched[i];
  }
  if (t < CHUNK) gates[t] = fetched_gates;
  barrier();
}

float times_state(vec4 vector[LANE_QUADS]) {
  vec2 sum = vec2(0);
  [[unroll]] for (uint i = 0; i < LANE_QUADS; ++i)
    sum = fma(state[i].zw, vector[i].zw, fma(state[i].xy, vector[i].xy, sum));
  return sum.x + sum.y;
}

// Applies one token to the state, and returns this lane's share of the column's result.
float advance(uint token, uint lane, uint own_column) {
  vec4 query[LANE_QUADS], key[LANE_QUADS];
  [[unroll]] for (uint i = 0; i < LANE_QUADS; ++i) {
    query[i] = inputs[token * TOKEN_QUADS + i * LANES + lane];
    key[i] = inputs[token * TOKEN_QUADS + QUADS + i * LANES + lane];
  }
  faded *= gates[token].x;
  [[dont_flatten]] if (faded < 1e-10) {
    [[unroll]] for (uint i = 0; i < LANE_QUADS; ++i)
      state[i] *= faded;
    faded = 1;
  }
  const float value = inputs[token * TOKEN_QUADS + 2 * QUADS + own_column / 4][own_column % 4];
  const float update = gates[token].y / faded * (value - faded * sum_over(LANES, times_state(key)));
  [[unroll]] for (uint i = 0; i < LANE_QUADS; ++i)
    state[i] = fma(key[i], vec4(update), state[i]);
  return faded * times_state(query);
}

// Sums eight values over eight lanes in seven shuffles. Lane i gets the sum of value i.
float scattered_sum(float values[CHUNK], uint lane) {
  [[unroll]] for (uint stride = CHUNK / 2; stride > 0; stride /= 2) {
    const bool upper = (lane & stride) != 0;
    [[unroll]] for (uint i = 0; i < stride; ++i)
      values[i] =
          (upper ? values[i + stride] : values[i]) + subgroupShuffleXor(upper ? values[i] : values[i + stride], stride);
  }
  [[unroll]] for (uint stride = CHUNK; stride < LANES; stride *= 2)
    values[0] += subgroupShuffleXor(values[0], stride);
  return values[0];
}

void keep_last_inputs(uvec4 segment, uint head_state, uint head, uint first_column) {
  for (uint i = gl_LocalInvocationID.x; i < 3 * OWN_COLUMNS; i += THREADS) {
    const uint part = i / OWN_COLUMNS;
    const uint column = first_column + i % OWN_COLUMNS;
    for (uint tap = 0; tap < 3; ++tap) {
      const uint age = tap + segment.z;  // Counted from the oldest of the three that came before this batch.
      float value = 0;
      if (age >= 3) value = projected.at[(segment.y + age - 3) * PROJECTED + first_channel(part, head) + column];
      if (age < 3 && segment.w > 0) value = state_slots.at[history_of(head_state, part, age) + column];
      state_slots.at[history_of(head_state, part, tap) + column] = value;
    }
  }
}

void main() {
  const uvec4 segment = segments.at[gl_WorkGroupID.y];
  if (segment.z == 0) return;
  const uint head = gl_WorkGroupID.x / (HEAD_DIM / OWN_COLUMNS);
  const uint first_column = gl_WorkGroupID.x % (HEAD_DIM / OWN_COLUMNS) * OWN_COLUMNS;
  const uint lane = gl_LocalInvocationID.x % LANES;
  const uint own_column = gl_LocalInvocationID.x / LANES;
  const uint head_state = head_state_offset(segment.x, head);
  const uint state_at = head_state + 4 * lane * HEAD_DIM + first_column + own_column;
  const uint end_row = segment.y + segment.z;
  fetch_chunk(segment.y, end_row - 1, head, first_column);
  [[unroll]] for (uint a = 0; a < 4 * LANE_QUADS; ++a)
    state[a / 4][a % 4] = segment.w == 0 ? 0 : state_slots.at[state_at + (a / 4 * 4 * LANES + a % 4) * HEAD_DIM];

  for (uint first_row = segment.y; first_row < end_row; first_row += CHUNK) {
    // A token past the end leaves the state as it is.
    if (first_row + gl_LocalInvocationID.x % CHUNK >= end_row) fetched_gates = vec2(1, 0);
    share_chunk();
    if (first_row + CHUNK < end_row) fetch_chunk(first_row + CHUNK, end_row - 1, head, first_column);
    float shares[CHUNK];
    [[unroll]] for (uint token = 0; token < CHUNK; ++token)
      shares[token] = advance(token, lane, own_column);
    const float result = scattered_sum(shares, lane);
    if (lane < CHUNK && first_row + lane < end_row)
      scanned.at[(first_row + lane) * SCANNED + first_channel(VALUE, head) + first_column + own_column] = result;
  }

  [[unroll]] for (uint a = 0; a < 4 * LANE_QUADS; ++a)
    state_slots.at[state_at + (a / 4 * 4 * LANES + a % 4) * HEAD_DIM] = faded * state[a / 4][a % 4];
  keep_last_inputs(segment, head_state, head, first_column);
}
