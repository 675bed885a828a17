#version 460
// Reduces each run of RUN logits to two numbers: the largest logit, and the sum of exp(logit - largest). It reads
// [rows][vocab_size] and writes [rows][runs], with one workgroup per run.
//
// These summaries give the softmax's denominator and show which runs hold the best tokens, so top_k.comp and the
// sampler need to read only a few runs of the vocabulary.
#include "common.glsl"

layout(constant_id = RUN_ID) const uint RUN = 256;
const uint EACH = RUN / THREADS;
const float LOWEST = -3e38;
const uint NAN_BITS = 0x7fc00000u;

layout(push_constant) uniform Arguments {
  ConstFloats logits;
  Floats2 summaries;
  uint vocab_size;
};

shared vec2 parts[THREADS];

vec2 joined(vec2 a, vec2 b) {
  const float top = max(a.x, b.x);
  return vec2(top, a.y * exp(a.x - top) + b.y * exp(b.x - top));
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  vec2 part = vec2(LOWEST, 0);
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    const uint token = gl_WorkGroupID.x * RUN + i * THREADS + t;
    const float logit = logits.at[row * vocab_size + min(token, vocab_size - 1)];
    // max() and exp() may swallow a NaN, so it travels in the sum.
    const float weight = isnan(logit) || isinf(logit) ? uintBitsToFloat(NAN_BITS) : 1;
    part = joined(part, vec2(logit, token < vocab_size ? weight : 0));
  }
  parts[t] = part;
  [[unroll]] for (uint stride = THREADS / 2; stride > 0; stride /= 2) {
    barrier();
    if (t < stride) parts[t] = joined(parts[t], parts[t + stride]);
  }
  if (t == 0) summaries.at[row * gl_NumWorkGroups.x + gl_WorkGroupID.x] = parts[0];
}
