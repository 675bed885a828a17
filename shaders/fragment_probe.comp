#version 460
// Reports which elements of a cooperative matrix each thread holds, which Vulkan leaves to the driver.
//
// One subgroup loads a SIDE by SIDE matrix whose elements are their own indices, and each thread writes out what it
// got. If the host recognizes the layout, low_bit_fragments.glsl can unpack weights straight into registers.
#include "common.glsl"
#include "cooperative.glsl"

layout(push_constant) uniform Arguments {
  ConstWords4 fp16_matrices;
  Floats held;  // [thread][SIDE], with -1 in the places that a thread does not have.
};

void main() {
  Left matrix;
  coopMatLoad(matrix, fp16_matrices.at, 0, SIDE / 8, BY_ROWS);
  [[unroll]] for (int i = 0; i < SIDE; ++i)
    held.at[gl_SubgroupInvocationID * SIDE + i] = i < matrix.length() ? float(matrix[min(i, matrix.length() - 1)]) : -1;
}
