#version 460
// The last DeltaNet step of a large batch: rms_norm(result) * silu(z) for each value head. It writes the operand of the
// output matmul, [tokens][VALUE_HEADS * HEAD_DIM].
//
// A workgroup takes several heads of one token. LANES threads share a head, and sum its squares by subgroup shuffles.
#include "deltanet.glsl"
#include "subgroup.glsl"

layout(constant_id = LANES_ID) const uint LANES = 8;
const uint EACH = QUADS / LANES;
const uint OWN_HEADS = THREADS / LANES;
const uint STAGED = OWN_HEADS * HEAD_DIM;
#include "operand_writer.glsl"

void main() {
  const uint row = gl_WorkGroupID.y;
  if (row >= batch.num_tokens) return;
  const uint lane = gl_LocalInvocationID.x % LANES;
  const uint own = gl_LocalInvocationID.x / LANES;
  const uint wanted_head = gl_WorkGroupID.x * OWN_HEADS + own;
  const uint head = min(wanted_head, VALUE_HEADS - 1);
  vec4 results[EACH];
  float squares = 0;
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    const uint quad = i * LANES + lane;
    const vec4 result = ConstFloats4(scanned).at[(row * SCANNED + first_channel(VALUE, head)) / 4 + quad];
    const vec4 gate = ConstFloats4(projected).at[(row * PROJECTED + first_channel(GATE, head)) / 4 + quad];
    squares += dot(result, result);
    results[i] = result * ConstFloats4(head_norm).at[quad] * silu(gate);
  }
  const float scale = inversesqrt(sum_over(LANES, squares) / float(HEAD_DIM) + epsilon);
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    const uint column = 4 * (i * LANES + lane);
    if (wanted_head == head)
      write_quad(next, own * HEAD_DIM + column, row * WIDTH + output_column(head) + column, results[i] * scale);
  }
  barrier();
  if (wanted_head == head && lane < HEAD_DIM / 32)
    pack_group(next, own * HEAD_DIM / 32 + lane, row, WIDTH, output_column(head) + 32 * lane);
}
