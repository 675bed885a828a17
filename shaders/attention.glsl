// The constants, arguments and memory layouts that the attention shaders share.
//
// Attention takes three dispatches. rope_kv_store.comp prepares the queries and appends to the KV cache.
// attention_scores.comp or flash_attention_coopmat.comp then attends to each split (a range of KV pages) separately,
// which keeps the GPU busy even for one token. attention_merge.comp joins the splits.
//
// A row of `projected` is one token: [HEADS][query, then its gate if GATED], [KV_HEADS][key], [KV_HEADS][value]. A KV
// page holds, for each KV head, PAGE_TOKENS keys and then PAGE_TOKENS values, in the formats of
// engine/model/kv_format.h. Floats move in quads, which are groups of four.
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
const float HIDDEN = -1e30;            // The score of a masked position.

layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer PageTable { Words at[]; };

layout(push_constant) uniform Arguments {
  Operand next;
  Floats4 projected;
  Floats4 partials;
  BatchHeader batch;
  Places places;
  ConstWords2 runs;  // The first row and the row count of each workgroup of flash attention.
  PageTable pages;
  ConstFloats rope;
  ConstFloats query_norm;
  ConstFloats key_norm;
  uint first_word;  // Where this layer starts in a KV page.
  float epsilon;
  // Attention that would outlast a driver's watchdog is several dispatches. Each takes one slice of every split's
  // pages, and adds to the partials of the slice before it.
  uint slice;
  uint slices;
};

uint code_words(uint bits) { return HEAD_DIM * bits / 32; }
uint row_words(uint bits) { return code_words(bits) + (bits < 16 ? (HEAD_DIM / 32 + 1) / 2 : 0); }
uint keys_of(uint kv_head) {
  return first_word + kv_head * PAGE_TOKENS * (row_words(KEY_BITS) + row_words(VALUE_BITS));
}
uint values_of(uint kv_head) { return keys_of(kv_head) + PAGE_TOKENS * row_words(KEY_BITS); }
// The index of a quad among unquantized keys or values. Keys lie as [dimension / 16][position][16], so that a
// cooperative matrix of them is contiguous, and values lie as [position][dimension].
uint quad_index(bool is_key, uint position, uint quad) {
  return is_key ? (quad / 4 * PAGE_TOKENS + position) * 4 + quad % 4 : position * QUADS + quad;
}
// Returns the first page and the end of the pages that this workgroup attends to, among those of `length` positions.
uvec2 own_pages(uint length) {
  const uint part = gl_WorkGroupID.y * slices + slice;
  return (length + PAGE_TOKENS - 1) / PAGE_TOKENS * uvec2(part, part + 1) / (batch.attention_grid.y * slices);
}
uint partial_of(uint row, uint split, uint head) {
  return ((row * batch.attention_grid.y + split) * HEADS + head) * PARTIAL_QUADS;
}
