// The buffer types, the description of a batch and the activation functions that every shader may use.
//
// Buffers reach shaders as device addresses in push constants, so there are no descriptor sets. Casting an address to
// one of the types below chooses how wide each load is. A "row" of activations is one token of the batch. Only the
// shaders that include subgroup.glsl use subgroups or 16-bit types, and each of those has a portable counterpart.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#include "constants.h"

layout(constant_id = THREADS_ID) const uint THREADS = 256;
layout(local_size_x_id = THREADS_ID) in;

layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Floats2 { vec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Floats4 { vec4 at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Words2 { uvec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Words4 { uvec4 at[]; };
layout(buffer_reference, buffer_reference_align = 4) restrict readonly buffer ConstFloats { float at[]; };
layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer ConstFloats2 { vec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer ConstFloats4 { vec4 at[]; };
layout(buffer_reference, buffer_reference_align = 4) restrict readonly buffer ConstWords { uint at[]; };
layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer ConstWords2 { uvec2 at[]; };
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer ConstWords4 { uvec4 at[]; };

// These two must match what write_batch() in engine/vulkan/workspace.cpp writes.
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer BatchHeader {
  uvec3 attention_grid;  // The numbers of head groups, of splits and of runs of tokens.
  uint num_tokens;
};
struct Place {
  uint position;
  uint first_page;  // Where the token's sequence starts in the page table.
  uint slot;
  uint earlier_rows;  // How many tokens of the same sequence precede it in this batch.
};
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer Places { Place at[]; };

const uint BYTE_MASK = 0xffu;
const uint NIBBLE_MASK = 0xfu;
const uvec4 BYTE_SHIFTS = uvec4(0, 8, 16, 24);  // Where the four bytes of a word start.

// Loads at constant distances from this address need no further arithmetic, unlike those with a 32-bit index.
uvec2 address_after(uvec2 address, uint bytes) {
  uint carry;
  const uint low = uaddCarry(address.x, bytes, carry);
  return uvec2(low, address.y + carry);
}

// A driver may drop the round trip through FP16, so the bits that FP16 lacks are cleared as well.
float rounded_to_fp16(float x) {
  const uint FP16_PRECISION = 0xffffe000u;
  return uintBitsToFloat(floatBitsToUint(unpackHalf2x16(packHalf2x16(vec2(x))).x) & FP16_PRECISION);
}

// The exponent is capped because some drivers turn 1 / infinity into NaN.
float sigmoid(float x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }
float silu(float x) { return x * sigmoid(x); }
vec4 silu(vec4 x) { return x / (1.0 + exp(min(-x, 80.0))); }
