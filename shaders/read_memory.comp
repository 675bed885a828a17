#version 460
// Reads a buffer once, for the bandwidth measurement.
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
  // Never so for the buffer's uniform fill, but the compiler cannot know that.
  if (folded == uvec4(1, 2, 3, 4)) sink.at[0] = folded;
}
