// What the three attention kernels share. KV pages are addressed in quads of four values, in halves unless EXACT.
#include "common.glsl"

layout(constant_id = 2) const uint SIZE = 256;
layout(constant_id = 3) const uint HEADS = 1;
layout(constant_id = 4) const uint KV_HEADS = 1;
layout(constant_id = 5) const bool GATED = false;
layout(constant_id = 6) const bool EXACT = false;
const uint QUADS = SIZE / 4;
const uint QUERY_STRIDE = GATED ? 2 * SIZE : SIZE;
const uint PROJECTED = HEADS * QUERY_STRIDE + 2 * KV_HEADS * SIZE;
const uint PARTIAL_QUADS = QUADS + 1;  // The weighted values, then the top score and the sum of the weights.
const uint STAGED = SIZE;
#include "operand.glsl"

layout(push_constant) uniform Arguments {
  Operand next;
  Floats4 projected;
  Floats4 cells;
  Floats4 partials;
  ConstWords grid;     // Of attention_scores.comp: groups of heads, splits and rows.
  ConstWords2 places;  // For each row: its position, and where its sequence's pages start.
  ConstWords pages;
  ConstFloats rope;
  ConstFloats query_norm;
  ConstFloats key_norm;
  float epsilon;
};

uint keys_of(uint page, uint kv_head) { return (page * KV_HEADS + kv_head) * 2 * PAGE_TOKENS * QUADS; }
uint values_of(uint page, uint kv_head) { return keys_of(page, kv_head) + PAGE_TOKENS * QUADS; }
uint partial_of(uint row, uint split, uint head) { return ((row * grid.at[1] + split) * HEADS + head) * PARTIAL_QUADS; }
