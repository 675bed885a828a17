#version 460
// Makes a matmul's operand, [tokens][width], where the shader before it cannot: at the start of a forward pass, in a
// large batch, and where it must be rotated. A workgroup takes STAGED columns of one token.
//   SOURCE_NORMED multiplies by the RMS norm's weight, and leaves sums of squares for the matmul to finish the norm.
//   SOURCE_PLAIN takes the input as it is.
//   SOURCE_SWIGLU reads [gate][up] and gives silu(gate) * up.
//
// For a rotated matrix, the values are then multiplied by `signs`, and each block of HADAMARD goes through a normalized
// fast Walsh-Hadamard transform. Its first two stages run in registers, and the rest in shared memory.
#include "common.glsl"
#include "operand.glsl"

layout(constant_id = SOURCE_ID) const uint SOURCE = SOURCE_NORMED;
layout(constant_id = STAGED_ID) const uint STAGED = 1024;
layout(constant_id = HADAMARD_ID) const uint HADAMARD = 0;  // The rotation's block size, or 0.
layout(constant_id = GATHERS_ID) const bool GATHERS = false;
#include "operand_writer.glsl"

layout(push_constant) uniform Arguments {
  Operand operand;
  ConstFloats4 source;
  ConstFloats4 norm;
  ConstFloats4 signs;
  ConstWords row_count;
  ConstWords source_rows;
  uint width;
};

shared float squares[STAGED / 4];

// The unnormalized Hadamard transform of four values, or of smaller blocks among them.
vec4 transformed(vec4 x) {
  const vec4 pairs = x.xxzz + x.yyww * vec4(1, -1, 1, -1);
  return HADAMARD == 1 ? x : HADAMARD == 2 ? pairs : pairs.xyxy + pairs.zwzw * vec4(1, 1, -1, -1);
}

// The stages within each quad are already done. Each turn does two more (radix 4), which halves the barriers.
void finish_rotation(uint count) {
  [[unroll]] for (uint stride = 4; stride < HADAMARD; stride *= 4) {
    const bool single = 2 * stride == HADAMARD;
    for (uint i = gl_LocalInvocationID.x; i < count / (single ? 2 : 4); i += THREADS) {
      const uint first = (i - i % stride) * (single ? 2 : 4) + i % stride;
      vec4 x = vec4(0);
      [[unroll]] for (uint j = 0; j < (single ? 2 : 4); ++j)
        x[j] = staged[staged_index(first + j * stride)];
      x = transformed(x);
      [[unroll]] for (uint j = 0; j < (single ? 2 : 4); ++j)
        staged[staged_index(first + j * stride)] = x[j];
    }
    barrier();
  }
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (row > 0 && row >= row_count.at[0]) return;
  const uint from = (GATHERS ? source_rows.at[row] : row) * (width / 4);
  const uint first = gl_WorkGroupID.x * STAGED;
  const uint count = min(STAGED, width - first);

  for (uint i = t; i < count / 4; i += THREADS) {
    const uint quad = first / 4 + i;
    vec4 x = source.at[(SOURCE == SOURCE_SWIGLU ? 2 : 1) * from + quad];
    if (SOURCE == SOURCE_SWIGLU) x = silu(x) * source.at[2 * from + width / 4 + quad];
    if (SOURCE == SOURCE_NORMED) {
      squares[i] = dot(x, x);
      x *= norm.at[quad];
    }
    stage_quad(4 * i, HADAMARD > 0 ? transformed(x * signs.at[quad] * inversesqrt(float(HADAMARD))) : x);
  }
  barrier();
  finish_rotation(count);
  for (uint i = t; WRITES_VALUES && i < count / 4; i += THREADS)
    Floats4(operand.values).at[(row * width + first) / 4 + i] = staged_quad(4 * i);
  if (t >= count / 32) return;
  pack_group(operand, t, row, width, first + 32 * t);
  if (SOURCE != SOURCE_NORMED) return;
  float sum = 0;
  [[unroll]] for (uint i = 0; i < 8; ++i)
    sum += squares[8 * t + i];
  operand.squares.at[(row * width + first) / 32 + t] = sum;
}
