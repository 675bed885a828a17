#version 460
// Makes an operand where its producer cannot: at the start of a run, and where it must be rotated.
// A workgroup takes STAGED columns of one row.
#include "common.glsl"

const uint NORMED = 0, PLAIN = 1, SWIGLU = 2;
layout(constant_id = 2) const uint SOURCE = NORMED;
layout(constant_id = 3) const uint STAGED = 256;
layout(constant_id = 4) const uint HADAMARD = 0;  // The rotation's block size, or 0.
layout(constant_id = 5) const bool GATHERS = false;
#include "operand.glsl"

layout(push_constant) uniform Arguments {
  Operand operand;
  ConstFloats source;
  ConstFloats norm;
  ConstFloats signs;
  ConstWords row_count;
  ConstWords source_rows;
  uint width;
};

float source_value(uint row, uint column) {
  if (SOURCE == SWIGLU) return silu(source.at[2 * row * width + column]) * source.at[(2 * row + 1) * width + column];
  const float value = source.at[row * width + column];
  return SOURCE == NORMED ? value * norm.at[column] : value;
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (row > 0 && row >= row_count.at[0]) return;
  const uint from_row = GATHERS ? source_rows.at[row] : row;
  const uint first = gl_WorkGroupID.x * STAGED;
  const uint count = min(STAGED, width - first);
  const uint first_index = row * width + first;

  for (uint i = t; i < count; i += THREADS) {
    const float value = source_value(from_row, first + i);
    staged[staged_index(i)] = HADAMARD > 0 ? value * signs.at[first + i] * inversesqrt(float(HADAMARD)) : value;
  }
  if (SOURCE == NORMED && t < count / 32) {
    float sum = 0;
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      const vec4 quad = ConstFloats4(source).at[(from_row * width + first) / 4 + 8 * t + i];
      sum += dot(quad, quad);
    }
    operand.squares.at[first_index / 32 + t] = sum;
  }
  barrier();
  [[unroll]] for (uint stride = 1; stride < HADAMARD; stride *= 2) {
    for (uint pair = t; pair < count / 2; pair += THREADS) {
      const uint low = 2 * pair - pair % stride;
      const float a = staged[staged_index(low)];
      const float b = staged[staged_index(low + stride)];
      staged[staged_index(low)] = a + b;
      staged[staged_index(low + stride)] = a - b;
    }
    barrier();
  }
  if (WRITES_VALUES) {
    for (uint i = t; i < count; i += THREADS) operand.values.at[first_index + i] = staged[staged_index(i)];
  }
  if (t < count / 32) write_codes(operand, t, first_index / 32 + t);
}
