// Buffers reach shaders as addresses in push constants, so there are no descriptors.
// Only the shaders that include subgroup.glsl use subgroups or 16-bit types, and each of those has a twin that does
// not.
#extension GL_EXT_buffer_reference : require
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

// These two mirror vulkan/workspace.h.
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer BatchHeader {
  uvec3 attention_grid;  // Groups of heads, splits and runs of rows.
  uint num_tokens;
};
struct Place {
  uint position;
  uint first_page;  // Of its sequence, in the page table.
  uint slot;
  uint earlier_rows;  // Of its sequence, in this batch.
};
layout(buffer_reference, buffer_reference_align = 16) restrict readonly buffer Places { Place at[]; };

// The exponent is capped because some drivers turn 1 / infinity into NaN.
float sigmoid(float x) { return 1.0 / (1.0 + exp(min(-x, 80.0))); }
float silu(float x) { return x * sigmoid(x); }
vec4 silu(vec4 x) { return x / (1.0 + exp(min(-x, 80.0))); }
