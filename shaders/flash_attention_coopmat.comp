#version 460
// Flash attention with cooperative matrices, over one split of an FP16, Q8 or Q4 KV cache. A workgroup takes up to
// QUERIES queries: TOGETHER heads that share a KV head, for a run of consecutive tokens of one sequence. It leaves the
// same `partials` as attention_scores.comp.
//
// For each tile of positions it computes the scores, [QUERIES][KV_TILE], takes a step of the online softmax, and adds
// the weights times the values to [QUERIES][HEAD_DIM]. The tile passes through shared memory, so it is loaded and
// expanded once for all the queries. Each subgroup keeps SIDE queries and their results in registers, for one share of
// the head's dimensions. The next keys and values are already being loaded while it does so.
#include "attention.glsl"
#include "cooperative.glsl"
#include "kv_tile.glsl"

layout(constant_id = TOGETHER_ID) const uint TOGETHER = 1;
layout(constant_id = QUERIES_ID) const uint QUERIES = 16;
const uint SHARES = THREADS / SUBGROUP / (QUERIES / SIDE);
const uint ACROSS = HEAD_DIM / SHARES / SIDE;
const uint LANES = KV_TILE / 8;  // Threads that share one query in the softmax.
const uint PASSES = (QUERIES * LANES + THREADS - 1) / THREADS;
// The lengths of the rows in shared memory. Each has 16 spare bytes, which put neighbouring queries on different banks.
const uint SCORE_QUADS = KV_TILE / 4 + 1, WEIGHT_RUNS = KV_TILE / 8 + 1;

shared vec4 scores[SHARES * QUERIES * SCORE_QUADS];  // Each share's part of the dot products.
shared uvec4 weights[QUERIES * WEIGHT_RUNS];
shared float shrinks[QUERIES];
Left queries[ACROSS];
Sums values[ACROSS];
float tops[PASSES];
float totals[PASSES];  // This lane's share of the sum of the weights.

uint own_query() { return gl_SubgroupID / SHARES * SIDE; }
uint own_dimension(uint n) { return (gl_SubgroupID % SHARES * ACROSS + n) * SIDE; }
uint own_scores() { return (gl_SubgroupID % SHARES * QUERIES + own_query()) * SCORE_QUADS; }

uvec4 as_fp16(vec4 low, vec4 high) {
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}

// The queries reach the registers through `tile`, as many at a time as it holds.
void load_queries(uvec2 run, uint first_head) {
  [[unroll]] for (uint n = 0; n < ACROSS; ++n)
    queries[n] = Left(0);
  [[dont_unroll]] for (uint first = 0; first < run.y * TOGETHER; first += KV_TILE) {
    for (uint i = gl_LocalInvocationID.x; i < min(QUERIES, KV_TILE) * RUNS; i += THREADS) {
      const uint query = first + i / RUNS;
      const uint row = run.x + min(query / TOGETHER, run.y - 1);
      const uint at = (row * PROJECTED + (first_head + query % TOGETHER) * QUERY_STRIDE) / 4 + i % RUNS * 2;
      tile[i / RUNS * TILE_STRIDE + i % RUNS] =
          as_fp16(in_tile_order(KEYS, projected.at[at]), in_tile_order(KEYS, projected.at[at + 1]));
    }
    barrier();
    if (own_query() / KV_TILE == first / KV_TILE) {
      [[unroll]] for (uint n = 0; n < ACROSS; ++n)
        coopMatLoad(queries[n], tile, own_query() % KV_TILE * TILE_STRIDE + own_dimension(n) / 8, TILE_STRIDE, BY_ROWS);
    }
    barrier();
  }
}

void score_tile() {
  [[unroll]] for (uint position = 0; position < loop_end(KV_TILE); position += SIDE) {
    Sums sums = Sums(0);
    [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
      Right keys;
      coopMatLoad(keys, tile, position * TILE_STRIDE + own_dimension(n) / 8, TILE_STRIDE, BY_COLUMNS);
      sums = coopMatMulAdd(queries[n], keys, sums);
    }
    coopMatStore(sums, scores, own_scores() + position / 4, SCORE_QUADS, BY_ROWS);
  }
}

// `visible` is the number of this tile's positions that the run's first row sees. A query past the run sees none.
void weigh_tile(int visible, uint run_rows) {
  const uint lane = gl_LocalInvocationID.x % LANES;
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass) {
    const uint query = (pass * THREADS + gl_LocalInvocationID.x) / LANES;
    if (QUERIES * LANES % THREADS != 0 && query >= QUERIES) continue;
    vec4 low = vec4(0), high = vec4(0);
    [[unroll]] for (uint share = 0; share < SHARES; ++share) {
      low += scores[(share * QUERIES + query) * SCORE_QUADS + 2 * lane];
      high += scores[(share * QUERIES + query) * SCORE_QUADS + 2 * lane + 1];
    }
    const ivec4 seen = ivec4(query / TOGETHER < run_rows ? visible + int(query / TOGETHER) - int(8 * lane) : 0);
    const bvec4 sees_low = lessThan(ivec4(0, 1, 2, 3), seen), sees_high = lessThan(ivec4(4, 5, 6, 7), seen);
    low = mix(vec4(HIDDEN), low, sees_low);
    high = mix(vec4(HIDDEN), high, sees_high);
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
}

void add_tile() {
  Sums shrink;
  coopMatLoad(shrink, shrinks, own_query(), 0, BY_COLUMNS);
  [[unroll]] for (uint n = 0; n < ACROSS; ++n)
    values[n] = values[n] * shrink;
  [[unroll]] for (uint position = 0; position < loop_end(KV_TILE); position += SIDE) {
    Left weight;
    coopMatLoad(weight, weights, own_query() * WEIGHT_RUNS + position / 8, WEIGHT_RUNS, BY_ROWS);
    [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
      Right value;
      coopMatLoad(value, tile, position * TILE_STRIDE + own_dimension(n) / 8, TILE_STRIDE, BY_ROWS);
      values[n] = coopMatMulAdd(weight, value, values[n]);
    }
  }
}

uint partial_of_query(uvec2 run, uint first_head, uint query) {
  return partial_of(run.x + query / TOGETHER, gl_WorkGroupID.y, first_head + query % TOGETHER);
}

// A later slice goes on from the top scores and totals that the one before it left.
void start_softmax(uvec2 run, uint first_head) {
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass) {
    const uint query = (pass * THREADS + gl_LocalInvocationID.x) / LANES;
    const bool resumes = slice > 0 && query < run.y * TOGETHER;
    const vec2 left = resumes ? partials.at[partial_of_query(run, first_head, query) + QUADS].xy : vec2(HIDDEN, 0);
    tops[pass] = left.x;
    totals[pass] = gl_LocalInvocationID.x % LANES == 0 ? left.y : 0;
  }
}

void write_partials(uvec2 run, uint first_head) {
  [[unroll]] for (uint pass = 0; pass < PASSES; ++pass) {
    const uint query = (pass * THREADS + gl_LocalInvocationID.x) / LANES;
    const float total = sum_over(LANES, totals[pass]);
    if (gl_LocalInvocationID.x % LANES != 0 || query >= run.y * TOGETHER) continue;
    const uint at = partial_of_query(run, first_head, query) + QUADS;
    if (slice > 0) shrinks[query] = exp(partials.at[at].x - tops[pass]);
    partials.at[at] = vec4(tops[pass], total, 0, 0);
  }
  barrier();
  [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
    coopMatStore(values[n], scores, own_scores(), SCORE_QUADS, BY_ROWS);
    subgroupBarrier();
    for (uint i = gl_SubgroupInvocationID; i < SIDE * SIDE / 4; i += SUBGROUP) {
      const uint query = own_query() + i / (SIDE / 4);
      if (query >= run.y * TOGETHER) continue;
      const uint at = partial_of_query(run, first_head, query) + own_dimension(n) / 4 + i % (SIDE / 4);
      const vec4 earlier = slice > 0 ? shrinks[query] * partials.at[at] : vec4(0);
      const vec4 own = scores[own_scores() + i / (SIDE / 4) * SCORE_QUADS + i % (SIDE / 4)];
      partials.at[at] = earlier + in_tile_order(VALUES, own);
    }
    subgroupBarrier();
  }
}

void fetch(uint kind, Words page, uint position) {
  fetch_tile(kind, page, gl_WorkGroupID.x * TOGETHER / (HEADS / KV_HEADS), position % PAGE_TOKENS);
}

void main() {
  const uint first_head = gl_WorkGroupID.x * TOGETHER;
  const uvec2 run = runs.at[gl_WorkGroupID.z];
  const Place place = places.at[run.x];
  const uvec2 range = min(PAGE_TOKENS * own_pages(place.position + run.y), place.position + run.y);
  // This is always the page of the next tile to fetch. A split starts at a page, so its first two tiles share one.
  Words page = pages.at[place.first_page + range.x / PAGE_TOKENS];
  if (range.x < range.y) {
    fetch(KEYS, page, range.x);
    fetch(VALUES, page, range.x);
  }
  load_queries(run, first_head);
  start_softmax(run, first_head);
  [[unroll]] for (uint n = 0; n < ACROSS; ++n)
    values[n] = Sums(0);

  // The last tile fetches itself again, which keeps branches out of the loop.
  const uint last = (range.y - 1) / KV_TILE * KV_TILE;
  [[dont_unroll]] for (uint position = range.x; position < range.y; position += KV_TILE) {
    const uint coming = min(position + KV_TILE, last);
    Words later_page = pages.at[place.first_page + min(coming + KV_TILE, last) / PAGE_TOKENS];
    share_tile(KEYS, range.y - position);
    fetch(KEYS, page, coming);
    barrier();
    score_tile();
    barrier();
    share_tile(VALUES, range.y - position);
    fetch(VALUES, page, coming);
    weigh_tile(int(place.position + 1 - position), run.y);
    barrier();
    add_tile();
    barrier();
    page = later_page;
  }
  write_partials(run, first_head);
}
