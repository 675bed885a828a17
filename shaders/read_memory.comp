#version 460
// Reads a buffer once, to measure the memory bandwidth. Each thread issues IN_FLIGHT loads of 16 bytes, and
// neighbouring threads read neighbouring addresses.
#include "common.glsl"

layout(constant_id = IN_FLIGHT_ID) const uint IN_FLIGHT = 4;

layout(push_constant) uniform Arguments {
  ConstWords4 memory;
  Words4 sink;
};

void main() {
  const uint first = gl_WorkGroupID.x * THREADS * IN_FLIGHT + gl_LocalInvocationID.x;
  uvec4 folded = uvec4(0);
  [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i)
    folded ^= memory.at[first + i * THREADS];
  // This never holds for the buffer that is measured, but the compiler cannot know that, and so must keep the loads.
  if (folded == uvec4(1, 2, 3, 4)) sink.at[0] = folded;
}
