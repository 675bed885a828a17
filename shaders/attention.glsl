// What the attention kernels share. Values move in quads of four. model/kv_format.h has the rows of a KV page.
#include "common.glsl"
#include "operand.glsl"

layout(constant_id = HEAD_DIM_ID) const uint HEAD_DIM = 256;
layout(constant_id = HEADS_ID) const uint HEADS = 1;
layout(constant_id = KV_HEADS_ID) const uint KV_HEADS = 1;
layout(constant_id = GATED_ID) const bool GATED = false;
layout(constant_id = KEY_BITS_ID) const uint KEY_BITS = 16;
layout(constant_id = VALUE_BITS_ID) const uint VALUE_BITS = 16;
const uint QUADS = HEAD_DIM / 4;
const uint QUERY_STRIDE = GATED ? 2 * HEAD_DIM : HEAD_DIM;
const uint PROJECTED = HEADS * QUERY_STRIDE + 2 * KV_HEADS * HEAD_DIM;
const uint PARTIAL_QUADS = QUADS + 1;  // The weighted values, then the top score and the sum of the weights.
const float HIDDEN = -1e30;

layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer PageTable { Words at[]; };

layout(push_constant) uniform Arguments {
  Operand next;
  Floats4 projected;
  Floats4 partials;
  BatchHeader batch;
  Places places;
  ConstWords2 runs;  // Of rows of one sequence, which a workgroup of flash_attention_coopmat.comp takes: the first, and
                     // how many.
  PageTable pages;
  ConstFloats rope;
  ConstFloats query_norm;
  ConstFloats key_norm;
  uint first_word;  // Of this block in a page.
  float epsilon;
};

uint code_words(uint bits) { return HEAD_DIM * bits / 32; }
uint row_words(uint bits) { return code_words(bits) + (bits < 16 ? (HEAD_DIM / 32 + 1) / 2 : 0); }
uint keys_of(uint kv_head) {
  return first_word + kv_head * PAGE_TOKENS * (row_words(KEY_BITS) + row_words(VALUE_BITS));
}
uint values_of(uint kv_head) { return keys_of(kv_head) + PAGE_TOKENS * row_words(KEY_BITS); }
// Among keys or values that are not quantized.
uint quad_index(bool is_key, uint position, uint quad) {
  return is_key ? (quad / 4 * PAGE_TOKENS + position) * 4 + quad % 4 : position * QUADS + quad;
}
uint partial_of(uint row, uint split, uint head) {
  return ((row * batch.attention_grid.y + split) * HEADS + head) * PARTIAL_QUADS;
}
