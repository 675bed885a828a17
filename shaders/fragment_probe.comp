#version 460
// Vulkan leaves open which elements of a cooperative matrix a thread holds. This shows the host.
#include "common.glsl"
#include "cooperative.glsl"

layout(push_constant) uniform Arguments {
  ConstWords4 fp16_matrices;
  Floats held;  // SIDE for each thread.
};

void main() {
  Left matrix;
  coopMatLoad(matrix, fp16_matrices.at, 0, SIDE / 8, BY_ROWS);
  [[unroll]] for (int i = 0; i < SIDE; ++i)
    held.at[gl_SubgroupInvocationID * SIDE + i] = i < matrix.length() ? float(matrix[min(i, matrix.length() - 1)]) : -1;
}
