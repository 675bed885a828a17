#version 460
// Normalizes and rotates one head of one row. A query goes back in place; a key goes to its page, with its value.
#include "attention.glsl"

layout(constant_id = 7) const uint ROTATED = 64;
layout(constant_id = 8) const bool ADJACENT_PAIRS = false;
layout(constant_id = 9) const bool NORMALIZES = true;

shared vec4 raw[QUADS];

void store_quad(uint index, vec4 quad) {
  if (EXACT) {
    cells.at[index] = quad;
  } else {
    Words2(cells).at[index] = uvec2(packHalf2x16(quad.xy), packHalf2x16(quad.zw));
  }
}

float weighted(uint i, bool is_key) {
  const float value = raw[i / 4][i % 4];
  return !NORMALIZES ? value : value * (is_key ? key_norm.at[i] : query_norm.at[i]);
}

float rotated(uint i, uint row, bool is_key) {
  if (i >= ROTATED) return weighted(i, is_key);
  const uint pair = ADJACENT_PAIRS ? i / 2 : i % (ROTATED / 2);
  const uint partner = ADJACENT_PAIRS ? i ^ 1 : (i + ROTATED / 2) % ROTATED;
  const float sine = rope.at[row * ROTATED + 2 * pair + 1];
  return weighted(i, is_key) * rope.at[row * ROTATED + 2 * pair] +
         weighted(partner, is_key) * (i < partner ? -sine : sine);
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.y;
  if (row > 0 && row >= grid.at[2]) return;
  const bool is_key = gl_WorkGroupID.x >= HEADS;
  const uint head = is_key ? gl_WorkGroupID.x - HEADS : gl_WorkGroupID.x;
  const uint at = (row * PROJECTED + (is_key ? HEADS * QUERY_STRIDE + head * SIZE : head * QUERY_STRIDE)) / 4 + t;
  raw[t] = projected.at[at];
  barrier();

  vec4 squares = vec4(0);
  [[unroll]] for (uint i = 0; i < QUADS; ++i)
    squares += raw[i] * raw[i];
  vec4 quad;
  [[unroll]] for (uint i = 0; i < 4; ++i)
    quad[i] = rotated(4 * t + i, row, is_key);
  if (NORMALIZES) quad *= inversesqrt(dot(squares, vec4(1)) / float(SIZE) + epsilon);
  if (!is_key) {
    projected.at[at] = quad * inversesqrt(float(SIZE));
    return;
  }
  const uvec2 place = places.at[row];
  const uint page = pages.at[place.y + place.x / PAGE_TOKENS];
  const uint slot = place.x % PAGE_TOKENS;
  store_quad(keys_of(page, head) + t * PAGE_TOKENS + slot, quad);
  store_quad(values_of(page, head) + slot * QUADS + t, projected.at[at + KV_HEADS * QUADS]);
}
