// The constants, arguments and memory layouts that the Gated DeltaNet shaders share.
//
// For each token, q, k and v pass through a causal convolution over four tokens and SiLU, and q and k are
// L2-normalized. Each value head then updates its state S, [HEAD_DIM of k][HEAD_DIM of v]:
//   S = decay * S + beta * k (v - decay * S^T k)^T
//   output = rms_norm(S^T q / sqrt(HEAD_DIM)) * silu(z)
//
// A row of `projected` is [q][k][v][z][alpha][beta]. For each value head, a state slot holds S and then the
// convolution's last three inputs, as [3][q, k, v][HEAD_DIM].
//
// deltanet.comp does all of this for small batches, and on any device. With subgroups, a large batch is shared by
// deltanet_inputs.comp, deltanet_scan.comp and deltanet_outputs.comp, so that only the scan goes token by token.
#include "common.glsl"
#include "operand.glsl"

layout(constant_id = HEAD_DIM_ID) const uint HEAD_DIM = 128;
layout(constant_id = KEY_HEADS_ID) const uint KEY_HEADS = 1;
layout(constant_id = VALUE_HEADS_ID) const uint VALUE_HEADS = 1;
layout(constant_id = GROUPS_HEADS_ID) const bool GROUPS_HEADS = false;
const uint QUADS = HEAD_DIM / 4;
const uint WIDTH = VALUE_HEADS * HEAD_DIM;
const uint CHANNELS = 2 * KEY_HEADS * HEAD_DIM + WIDTH;
const uint PROJECTED = CHANNELS + WIDTH + 2 * VALUE_HEADS;
const uint SCANNED = CHANNELS + 2 * VALUE_HEADS;
const uint QUERY = 0, KEY = 1, VALUE = 2, GATE = 3;

layout(push_constant) uniform Arguments {
  Operand next;
  ConstFloats projected;
  Floats scanned;  // Per token: q, k and v, then each head's decay and beta. The scan's results replace v.
  Floats state_slots;
  BatchHeader batch;
  Places places;
  ConstWords4 segments;  // Per sequence: slot, first row, row count (0 if unused) and first position.
  ConstFloats taps;
  ConstFloats decay_rate;
  ConstFloats decay_bias;
  ConstFloats head_norm;
  float epsilon;
};

uint first_channel(uint part, uint head) {
  return (part < VALUE ? part * KEY_HEADS + head % KEY_HEADS : 2 * KEY_HEADS + (part - VALUE) * VALUE_HEADS + head) *
         HEAD_DIM;
}
uint output_column(uint head) {
  return (GROUPS_HEADS ? head % KEY_HEADS * (VALUE_HEADS / KEY_HEADS) + head / KEY_HEADS : head) * HEAD_DIM;
}
uint head_state_offset(uint slot, uint head) { return (slot * VALUE_HEADS + head) * (HEAD_DIM + 9) * HEAD_DIM; }
uint history_of(uint head_state, uint part, uint tap) { return head_state + (HEAD_DIM + 3 * tap + part) * HEAD_DIM; }

// Near 1, a GPU's log() has a small absolute error but a large relative one, so small results come from the series.
float softplus(float x) {
  const float e = exp(-abs(x));
  const float series = e * (1 - e * (1.0 / 2 - e * (1.0 / 3 - e * (1.0 / 4 - e * (1.0 / 5 - e / 6)))));
  return max(x, 0) + (e < 0.1 ? series : log(1 + e));
}

vec2 decay_and_beta(uint row, uint head) {
  const uint at = row * PROJECTED + CHANNELS + WIDTH + head;
  return vec2(exp(decay_rate.at[head] * softplus(projected.at[at] + decay_bias.at[head])),
              sigmoid(projected.at[at + VALUE_HEADS]));
}
