#version 460
// Copies parts of a batch between the host's memory and the device's, which are laid out alike. Unlike a recorded
// copy, it moves only what this batch has.
#include "common.glsl"

layout(push_constant) uniform Arguments {
  ConstWords4 from;
  Words4 to;
  ConstWords2 parts;  // Where each starts and ends, in runs of 16 bytes.
};

void main() {
  const uvec2 part = parts.at[gl_WorkGroupID.y];
  for (uint i = part.x + gl_GlobalInvocationID.x; i < part.y; i += gl_NumWorkGroups.x * THREADS) to.at[i] = from.at[i];
}
