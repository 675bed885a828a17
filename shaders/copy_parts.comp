#version 460
// Copies ranges of a batch's buffers between host memory and device memory, which have the same layout. The grid is
// [workgroups per part][parts].
//
// A recorded vkCmdCopyBuffer has a fixed size. This shader reads the ranges from memory instead, so one command buffer
// serves many batches and moves only the bytes that each one uses.
#include "common.glsl"

layout(push_constant) uniform Arguments {
  ConstWords4 from;
  Words4 to;
  ConstWords2 parts;  // The start and the end of each part, in units of 16 bytes.
};

void main() {
  const uvec2 part = parts.at[gl_WorkGroupID.y];
  for (uint i = part.x + gl_GlobalInvocationID.x; i < part.y; i += gl_NumWorkGroups.x * THREADS) to.at[i] = from.at[i];
}
