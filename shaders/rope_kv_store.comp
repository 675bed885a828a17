#version 460
// Applies the RMS norm and RoPE to one query or key head of one token, and appends to the KV cache. The grid is [HEADS
// + KV_HEADS][tokens], and each thread holds four dimensions. attention.glsl has the layouts.
//
// A query is also scaled by 1 / sqrt(HEAD_DIM), and is written back in place. A key goes to its KV page together with
// its value, each in the cache's type. The host computes the cosines and sines, because FP32 loses the angle at long
// contexts.
#include "attention.glsl"

layout(constant_id = ROTATED_ID) const uint ROTATED = 64;
layout(constant_id = ADJACENT_PAIRS_ID) const bool ADJACENT_PAIRS = false;
layout(constant_id = NORMALIZES_ID) const bool NORMALIZES = true;

shared vec4 raw[QUADS];

// Returns the scale of a group of 32 values in `raw`, as engine/model/kv_format.cpp chooses it.
float group_scale(uint group, uint bits) {
  float extreme = 0;
  for (uint i = 32 * group; i < min(32 * group + 32, HEAD_DIM); ++i) {
    const float value = raw[i / 4][i % 4];
    extreme = abs(value) > abs(extreme) || isnan(value) ? value : extreme;
  }
  // The codes must be chosen for the scale that is stored.
  return rounded_to_fp16(extreme / (bits == 8 ? 127.0 : -8.0));
}

// Returns four codes, one in each byte.
uint codes_of(vec4 quad, float scale, uint bits) {
  const float highest = bits == 8 ? 127 : 7;
  const ivec4 steps = ivec4(clamp(scale != 0 ? roundEven(quad / scale) : vec4(0), -highest - 1, highest));
  const uvec4 bytes = uvec4(bits == 8 ? steps & int(BYTE_MASK) : steps + 8) << BYTE_SHIFTS;
  return bytes.x | bytes.y | bytes.z | bytes.w;
}

// Stores one key or value. All threads call this together, each with its own four dimensions.
void store_row(Words page, uint start, bool is_key, uint position, vec4 quad) {
  const uint t = gl_LocalInvocationID.x;
  const uint bits = is_key ? KEY_BITS : VALUE_BITS;
  if (bits == 32) Floats4(page).at[start / 4 + quad_index(is_key, position, t)] = quad;
  if (bits == 16) {
    Words2(page).at[start / 2 + quad_index(is_key, position, t)] = uvec2(packHalf2x16(quad.xy), packHalf2x16(quad.zw));
  }
  if (bits >= 16) return;
  barrier();
  raw[t] = quad;
  barrier();
  const uint row = start + position * row_words(bits);
  const float scale = group_scale(t / 8, bits);
  if (t % 16 == 0) page.at[row + code_words(bits) + t / 16] = packHalf2x16(vec2(scale, group_scale(t / 8 + 1, bits)));
  if (bits == 8) {
    page.at[row + t] = codes_of(quad, scale, bits);
  } else if (t % 8 < 4) {
    page.at[row + t / 8 * 4 + t % 4] = codes_of(quad, scale, bits) | (codes_of(raw[t + 4], scale, bits) << 4);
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
  if (row > 0 && row >= batch.num_tokens) return;
  const bool is_key = gl_WorkGroupID.x >= HEADS;
  const uint head = is_key ? gl_WorkGroupID.x - HEADS : gl_WorkGroupID.x;
  const uint at = (row * PROJECTED + (is_key ? HEADS * QUERY_STRIDE + head * HEAD_DIM : head * QUERY_STRIDE)) / 4 + t;
  raw[t] = projected.at[at];
  barrier();

  vec4 squares = vec4(0);
  [[unroll]] for (uint i = 0; i < QUADS; ++i)
    squares += raw[i] * raw[i];
  vec4 quad;
  [[unroll]] for (uint i = 0; i < 4; ++i)
    quad[i] = rotated(4 * t + i, row, is_key);
  if (NORMALIZES) quad *= inversesqrt(dot(squares, vec4(1)) / float(HEAD_DIM) + epsilon);
  if (!is_key) {
    projected.at[at] = quad * inversesqrt(float(HEAD_DIM));
    return;
  }
  const Place place = places.at[row];
  const uint position = place.position % PAGE_TOKENS;
  Words page = pages.at[place.first_page + place.position / PAGE_TOKENS];
  store_row(page, keys_of(head), true, position, quad);
  store_row(page, values_of(head), false, position, projected.at[at + KV_HEADS * QUADS]);
}
