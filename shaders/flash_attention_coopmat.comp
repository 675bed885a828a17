#version 460
// Flash attention with cooperative matrices, over one split of an FP16 KV cache. A workgroup takes up to QUERIES
// queries: TOGETHER heads that share a KV head, for a run of consecutive tokens of one sequence. It leaves the same
// `partials` as attention_scores.comp.
//
// For each page it computes the scores, [QUERIES][PAGE_TOKENS], takes a step of the online softmax, and adds the
// weights times the values to [QUERIES][HEAD_DIM]. The subgroups divide the page's positions for the scores and the
// head's dimensions for the values, so each key and value is loaded once, straight from its page.
#include "attention.glsl"
#include "cooperative.glsl"

layout(constant_id = TOGETHER_ID) const uint TOGETHER = 1;
layout(constant_id = QUERIES_ID) const uint QUERIES = 16;
const uint SUBGROUPS = FLASH_SUBGROUPS;
const uint DOWN = QUERIES / SIDE;
const uint ACROSS = (HEAD_DIM / SIDE + SUBGROUPS - 1) / SUBGROUPS;
const uint LANES = 8;  // Threads that share one query in the softmax.
const uint PASSES = (QUERIES * LANES + THREADS - 1) / THREADS;
// The lengths of the rows in shared memory. A run is eight FP16 values. Each row has 16 spare bytes, which put
// neighbouring queries on different banks.
const uint QUERY_RUNS = HEAD_DIM / 8 + 1, SCORE_QUADS = PAGE_TOKENS / 4 + 1, WEIGHT_RUNS = PAGE_TOKENS / 8 + 1;

shared uvec4 queries[QUERIES * QUERY_RUNS];
shared vec4 scores[QUERIES * SCORE_QUADS];
shared uvec4 weights[QUERIES * WEIGHT_RUNS];
shared float shrinks[QUERIES];
Sums values[DOWN][ACROSS];
float tops[PASSES];
float totals[PASSES];  // This lane's share of the sum of the weights.

uvec4 as_fp16(vec4 low, vec4 high) {
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}

void share_queries(uvec2 run, uint first_head) {
  for (uint i = gl_LocalInvocationID.x; i < QUERIES * HEAD_DIM / 8; i += THREADS) {
    const uint query = i / (HEAD_DIM / 8);
    const uint row = run.x + min(query / TOGETHER, run.y - 1);
    const uint at = (row * PROJECTED + (first_head + query % TOGETHER) * QUERY_STRIDE) / 4 + i % (HEAD_DIM / 8) * 2;
    queries[query * QUERY_RUNS + i % (HEAD_DIM / 8)] = as_fp16(projected.at[at], projected.at[at + 1]);
  }
  barrier();
}

void score_page(ConstWords4 page, uint keys) {
  [[unroll]] for (uint own = 0; own < loop_end(PAGE_TOKENS / SUBGROUPS); own += SIDE) {
    const uint position = gl_SubgroupID * (PAGE_TOKENS / SUBGROUPS) + own;
    Sums sums[DOWN];
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      sums[m] = Sums(0);
    [[unroll]] for (uint d = 0; d < loop_end(HEAD_DIM); d += SIDE) {
      Right key;
      coopMatLoad(key, page.at, keys + 2 * position + (d / 16 * 2 * PAGE_TOKENS + d / 8 % 2), 2, BY_COLUMNS);
      [[unroll]] for (uint m = 0; m < DOWN; ++m) {
        Left query;
        coopMatLoad(query, queries, m * SIDE * QUERY_RUNS + d / 8, QUERY_RUNS, BY_ROWS);
        sums[m] = coopMatMulAdd(query, key, sums[m]);
      }
    }
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      coopMatStore(sums[m], scores, m * SIDE * SCORE_QUADS + position / 4, SCORE_QUADS, BY_ROWS);
  }
  barrier();
}

// `visible` is the number of this page's positions that the run's first row sees.
void weigh_page(int visible, uint run_rows) {
  const uint lane = gl_LocalInvocationID.x % LANES;
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass) {
    const uint query = (pass * THREADS + gl_LocalInvocationID.x) / LANES;
    if (query >= QUERIES) continue;
    const ivec4 seen = ivec4(visible + int(min(query / TOGETHER, run_rows - 1)) - int(8 * lane));
    const bvec4 sees_low = lessThan(ivec4(0, 1, 2, 3), seen), sees_high = lessThan(ivec4(4, 5, 6, 7), seen);
    vec4 low = mix(vec4(HIDDEN), scores[query * SCORE_QUADS + 2 * lane], sees_low);
    vec4 high = mix(vec4(HIDDEN), scores[query * SCORE_QUADS + 2 * lane + 1], sees_high);
    const vec4 maxima = max(low, high);
    const float top = max(tops[pass], max_over(LANES, max(max(maxima.x, maxima.y), max(maxima.z, maxima.w))));
    const float shrink = exp(tops[pass] - top);
    low = mix(vec4(0), exp(low - top), sees_low);
    high = mix(vec4(0), exp(high - top), sees_high);
    tops[pass] = top;
    totals[pass] = totals[pass] * shrink + dot(low + high, vec4(1));
    weights[query * WEIGHT_RUNS + lane] = as_fp16(low, high);
    if (lane == 0) shrinks[query] = shrink;
  }
  barrier();
}

uint own_dimension(uint n) { return (n * SUBGROUPS + gl_SubgroupID) * SIDE; }

void add_positions(ConstWords4 page, uint first, uint position) {
  Left weight[DOWN];
  [[unroll]] for (uint m = 0; m < DOWN; ++m)
    coopMatLoad(weight[m], weights, m * SIDE * WEIGHT_RUNS + position / 8, WEIGHT_RUNS, BY_ROWS);
  [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
    Right value;
    coopMatLoad(value, page.at, first + (position * HEAD_DIM + min(own_dimension(n), HEAD_DIM - SIDE)) / 8,
                HEAD_DIM / 8, BY_ROWS);
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      values[m][n] = coopMatMulAdd(weight[m], value, values[m][n]);
  }
}

void add_page(ConstWords4 page, uint first, uint written) {
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    Sums shrink;
    coopMatLoad(shrink, shrinks, m * SIDE, 0, BY_COLUMNS);
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      values[m][n] = values[m][n] * shrink;
  }
  // Without a branch between them, all of a full page's loads can be in flight together.
  if (written >= PAGE_TOKENS) {
    [[unroll]] for (uint position = 0; position < loop_end(PAGE_TOKENS); position += SIDE)
      add_positions(page, first, position);
  } else {
    [[dont_unroll]] for (uint position = 0; position < written; position += SIDE)
      add_positions(page, first, position);
  }
}

void write_partials(uvec2 run, uint first_head, uint split) {
  const uint t = gl_LocalInvocationID.x;
  const uint ROUND_QUADS = SUBGROUPS * SIDE / 4;
  [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
    barrier();
    [[unroll]] for (uint m = 0; m < DOWN; ++m)
      coopMatStore(values[m][n], scores, m * SIDE * SCORE_QUADS + gl_SubgroupID * SIDE / 4, SCORE_QUADS, BY_ROWS);
    barrier();
    for (uint i = t; i < run.y * TOGETHER * ROUND_QUADS; i += THREADS) {
      const uint query = i / ROUND_QUADS;
      const uint quad = n * ROUND_QUADS + i % ROUND_QUADS;
      const uint partial = partial_of(run.x + query / TOGETHER, split, first_head + query % TOGETHER);
      if (quad < QUADS) partials.at[partial + quad] = scores[query * SCORE_QUADS + i % ROUND_QUADS];
    }
  }
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass) {
    const uint query = (pass * THREADS + t) / LANES;
    const float total = sum_over(LANES, totals[pass]);
    if (t % LANES == 0 && query < run.y * TOGETHER) {
      partials.at[partial_of(run.x + query / TOGETHER, split, first_head + query % TOGETHER) + QUADS] =
          vec4(tops[pass], total, 0, 0);
    }
  }
}

void main() {
  const uint first_head = gl_WorkGroupID.x * TOGETHER;
  const uint kv_head = first_head / (HEADS / KV_HEADS);
  const uint split = gl_WorkGroupID.y;
  const uint splits = batch.attention_grid.y;
  const uvec2 run = runs.at[gl_WorkGroupID.z];
  const Place place = places.at[run.x];
  share_queries(run, first_head);
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      values[m][n] = Sums(0);
  }
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass)
    tops[pass] = HIDDEN, totals[pass] = 0;

  const uint length = place.position + run.y;
  const uint page_count = (length + PAGE_TOKENS - 1) / PAGE_TOKENS;
  for (uint index = page_count * split / splits; index < page_count * (split + 1) / splits; ++index) {
    ConstWords4 page = ConstWords4(pages.at[place.first_page + index]);
    score_page(page, keys_of(kv_head) / 4);
    weigh_page(int(place.position + 1 - index * PAGE_TOKENS), run.y);
    add_page(page, values_of(kv_head) / 4, length - index * PAGE_TOKENS);
  }
  write_partials(run, first_head, split);
}
