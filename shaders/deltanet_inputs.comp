#version 460
// The first DeltaNet step of a large batch: the convolution, the L2 norms, the decay and beta. It reads `projected` and
// writes `scanned`, whose layouts are in deltanet.glsl.
//
// None of this depends on the state matrix, so all tokens run in parallel. A workgroup takes ROWS consecutive tokens
// and slides the convolution's window through registers. LANES threads share one head of q, k or v, and sum its squares
// by subgroup shuffles.
#include "deltanet.glsl"
#include "subgroup.glsl"

layout(constant_id = LANES_ID) const uint LANES = 32;
layout(constant_id = ROWS_ID) const uint ROWS = 8;
const uint EACH = QUADS / LANES;
const uint ALL_HEADS = CHANNELS / HEAD_DIM;

// Returns the input `back` tokens before this one. If that came in an earlier batch, it is in the state slot.
vec4 earlier_input(uint row, Place place, uint back, uint head, uint quad) {
  if (back <= place.earlier_rows)
    return ConstFloats4(projected).at[(row - back) * (PROJECTED / 4) + head * QUADS + quad];
  if (back > place.position) return vec4(0);
  const uint part = min(head / KEY_HEADS, VALUE);
  const uint head_state = head_state_offset(place.slot, head - part * KEY_HEADS);
  return ConstFloats4(state_slots).at[history_of(head_state, part, 3 + place.earlier_rows - back) / 4 + quad];
}

void main() {
  const uint lane = gl_LocalInvocationID.x % LANES;
  const uint wanted_head = gl_GlobalInvocationID.x / LANES;
  const uint head = min(wanted_head, ALL_HEADS - 1);
  const uint first_row = gl_WorkGroupID.y * ROWS;
  const uint end_row = min(first_row + ROWS, batch.num_tokens);
  for (uint i = gl_GlobalInvocationID.x; i < ROWS * VALUE_HEADS; i += gl_NumWorkGroups.x * THREADS) {
    const uint row = first_row + i / VALUE_HEADS;
    if (row < end_row)
      Floats2(scanned).at[(row * SCANNED + CHANNELS) / 2 + i % VALUE_HEADS] = decay_and_beta(row, i % VALUE_HEADS);
  }

  vec4 weights[EACH][4];
  vec4 window[EACH][4];
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    [[unroll]] for (uint tap = 0; tap < 4; ++tap)
      weights[i][tap] = ConstFloats4(taps).at[tap * (CHANNELS / 4) + head * QUADS + i * LANES + lane];
  }
  for (uint row = first_row; row < end_row; ++row) {
    const Place place = places.at[row];
    const bool starts = row == first_row || place.earlier_rows == 0;
    vec4 results[EACH];
    float squares = 0;
    [[unroll]] for (uint i = 0; i < EACH; ++i) {
      vec4 sum = vec4(0);
      [[unroll]] for (uint tap = 0; tap < 4; ++tap) {
        window[i][tap] =
            tap == 3 || starts ? earlier_input(row, place, 3 - tap, head, i * LANES + lane) : window[i][(tap + 1) % 4];
        sum += window[i][tap] * weights[i][tap];
      }
      results[i] = silu(sum);
      squares += dot(results[i], results[i]);
    }
    const float unit = inversesqrt(sum_over(LANES, squares) + epsilon);
    const float factor = head < KEY_HEADS ? unit * inversesqrt(float(HEAD_DIM)) : head < 2 * KEY_HEADS ? unit : 1;
    [[unroll]] for (uint i = 0; i < EACH; ++i) {
      if (wanted_head == head)
        Floats4(scanned).at[row * (SCANNED / 4) + head * QUADS + i * LANES + lane] = results[i] * factor;
    }
  }
}
