#version 460
// Does one multiply of narrow.glsl on operands from the host, which compares the sums with its own. They agree only if
// the device has the register layout that narrow.glsl assumes, and keeps subnormal numbers in the multiply.
#include "common.glsl"
#include "narrow.glsl"

// Each is indexed by the thread.
layout(push_constant) uniform Arguments {
  ConstWords4 weights;
  ConstWords2 tokens;
  Floats4 sums;
};

void main() {
  const uint t = gl_SubgroupInvocationID;
  sums.at[t] = own_sums(coopMatMulAdd(left_of(weights.at[t]), right_of(tokens.at[t]), NarrowSums(0)));
}
