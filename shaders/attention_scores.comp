#version 460
// Computes softmax(q . k) v over one split of one token's KV pages, for TOGETHER query heads that share a KV head and
// so share each load. The grid is [groups of heads][splits][tokens], and the unnormalized result goes to `partials`.
//
// The softmax is online: it goes page by page with a running top score, and rescales the earlier sums whenever the top
// rises, so the scores are never stored. This shader reads every KV type and needs no optional feature.
// flash_attention_coopmat.comp is the faster version for all types but FP32.
#include "attention.glsl"

layout(constant_id = TOGETHER_ID) const uint TOGETHER = 1;
const uint KEY_LANES = THREADS / PAGE_TOKENS;
const uint VALUE_LANES = THREADS / QUADS;

shared vec4 queries[TOGETHER][QUADS];
shared float lane_scores[KEY_LANES][TOGETHER * PAGE_TOKENS + 8];
shared float weights[TOGETHER * PAGE_TOKENS];
shared float tops[TOGETHER];
shared float shrinks[TOGETHER];
shared vec4 lane_values[THREADS];
shared float lane_totals[VALUE_LANES];

vec4 load_quad(Words page, uint start, bool is_key, uint position, uint quad) {
  const uint bits = is_key ? KEY_BITS : VALUE_BITS;
  if (bits == 32) return ConstFloats4(page).at[start / 4 + quad_index(is_key, position, quad)];
  if (bits == 16) {
    const uvec2 pairs = ConstWords2(page).at[start / 2 + quad_index(is_key, position, quad)];
    return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
  }
  const uint row = start + position * row_words(bits);
  const uint group = quad / 8;
  const float scale = unpackHalf2x16(ConstWords(page).at[row + code_words(bits) + group / 2] >> (16 * (group % 2))).x;
  // Shifting a byte to the top and back extends its sign.
  if (bits == 8) return scale * vec4((ivec4(ConstWords(page).at[row + quad]) << ivec4(24, 16, 8, 0)) >> 24);
  // The first four quads of a group are in the low nibbles, and the other four in the high ones.
  const uint word = ConstWords(page).at[row + 4 * group + quad % 4] >> (quad & 4);
  return scale * (vec4((uvec4(word) >> BYTE_SHIFTS) & NIBBLE_MASK) - 8.0);
}

// Leaves exp(score - top) in `weights`, and in `shrinks` the factor by which the new top rescales the earlier pages.
void weigh_page(Words page, uint keys, uint visible) {
  const uint t = gl_LocalInvocationID.x;
  float scores[TOGETHER];
  [[unroll]] for (uint h = 0; h < TOGETHER; ++h)
    scores[h] = 0;
  [[unroll]] for (uint i = 0; i < QUADS; i += KEY_LANES) {
    const vec4 key = load_quad(page, keys, true, t / KEY_LANES, i + t % KEY_LANES);
    [[unroll]] for (uint h = 0; h < TOGETHER; ++h)
      scores[h] += dot(key, queries[h][i + t % KEY_LANES]);
  }
  [[unroll]] for (uint h = 0; h < TOGETHER; ++h)
    lane_scores[t % KEY_LANES][h * PAGE_TOKENS + t / KEY_LANES] = scores[h];
  barrier();
  for (uint i = t; i < TOGETHER * PAGE_TOKENS; i += THREADS) {
    float score = 0;
    [[unroll]] for (uint lane = 0; lane < KEY_LANES; ++lane)
      score += lane_scores[lane][i];
    weights[i] = i % PAGE_TOKENS < visible ? score : HIDDEN;
  }
  barrier();
  if (t < TOGETHER) {
    float top = tops[t];
    [[unroll]] for (uint i = 0; i < PAGE_TOKENS; ++i)
      top = max(top, weights[t * PAGE_TOKENS + i]);
    shrinks[t] = exp(tops[t] - top);
    tops[t] = top;
  }
  barrier();
  for (uint i = t; i < TOGETHER * PAGE_TOKENS; i += THREADS) weights[i] = exp(weights[i] - tops[i / PAGE_TOKENS]);
  barrier();
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint first_head = gl_WorkGroupID.x * TOGETHER;
  const uint kv_head = first_head / (HEADS / KV_HEADS);
  const uint split = gl_WorkGroupID.y;
  const uint row = gl_WorkGroupID.z;
  const Place place = places.at[row];
  for (uint i = t; i < TOGETHER * QUADS; i += THREADS) {
    queries[i / QUADS][i % QUADS] =
        projected.at[(row * PROJECTED + (first_head + i / QUADS) * QUERY_STRIDE) / 4 + i % QUADS];
  }
  if (t < TOGETHER) tops[t] = slice > 0 ? partials.at[partial_of(row, split, first_head + t) + QUADS].x : HIDDEN;
  barrier();

  const uint lane = t / QUADS;
  vec4 values[TOGETHER];
  float totals[TOGETHER];
  [[unroll]] for (uint h = 0; h < TOGETHER; ++h) {
    const uint partial = partial_of(row, split, first_head + h);
    values[h] = slice > 0 && lane == 0 ? partials.at[partial + t] : vec4(0);
    totals[h] = slice > 0 && lane == 0 ? partials.at[partial + QUADS].y : 0;
  }
  const uvec2 range = own_pages(place.position + 1);
  for (uint index = range.x; index < range.y; ++index) {
    Words page = pages.at[place.first_page + index];
    const uint visible = min(PAGE_TOKENS, place.position + 1 - index * PAGE_TOKENS);
    weigh_page(page, keys_of(kv_head), visible);
    [[unroll]] for (uint h = 0; h < TOGETHER; ++h)
      values[h] *= shrinks[h], totals[h] *= shrinks[h];
    [[unroll]] for (uint i = 0; i < PAGE_TOKENS; i += VALUE_LANES) {
      // Positions that are not written yet may hold NaN, which a weight of 0 would not hide.
      const uint position = min(i + lane, visible - 1);
      const vec4 value = load_quad(page, values_of(kv_head), false, position, t % QUADS);
      [[unroll]] for (uint h = 0; h < TOGETHER; ++h) {
        const float weight = i + lane < visible ? weights[h * PAGE_TOKENS + position] : 0;
        values[h] += weight * value;
        totals[h] += weight;
      }
    }
  }

  [[unroll]] for (uint h = 0; h < TOGETHER; ++h) {
    lane_values[t] = values[h];
    if (t % QUADS == 0 && lane < VALUE_LANES) lane_totals[lane] = totals[h];
    barrier();
    if (t < QUADS) {
      vec4 value = vec4(0);
      float total = 0;
      [[unroll]] for (uint i = 0; i < VALUE_LANES; ++i)
        value += lane_values[i * QUADS + t], total += lane_totals[i];
      const uint partial = partial_of(row, split, first_head + h);
      partials.at[partial + t] = value;
      if (t == 0) partials.at[partial + QUADS] = vec4(tops[h], total, 0, 0);
    }
    barrier();
  }
}
