// Brings KV_TILE keys or values of one page into shared memory as FP16, [position][HEAD_DIM], whether the cache holds
// them as FP16, Q8 or Q4. fetch_tile() starts the loads and share_tile() uses them, so other work can lie between.
//
// A run is eight FP16 values. A thread loads FP16 by runs, and a quantized type by groups of 32 values. Quantized rows
// come out with the middle two of every four dimensions swapped, which saves instructions. in_tile_order() does the
// same to the queries, and undoes it in the results.
const uint RUNS = HEAD_DIM / 8;
const uint GROUPS = HEAD_DIM / 32;
const uint TILE_STRIDE = RUNS + 1;  // The spare run puts neighbouring positions on different banks.
const uint THREAD_RUNS = (KV_TILE * RUNS + THREADS - 1) / THREADS;
const uint THREAD_GROUPS = (KV_TILE * GROUPS + THREADS - 1) / THREADS;
const uint KEYS = 0, VALUES = 1;

shared uvec4 tile[KV_TILE * TILE_STRIDE];
uvec4 fetched_runs[2][THREAD_RUNS];
uvec4 fetched_codes[2][THREAD_GROUPS][2];
uint fetched_scales[2][THREAD_GROUPS];

uint bits_of(uint kind) { return kind == KEYS ? KEY_BITS : VALUE_BITS; }
vec4 in_tile_order(uint kind, vec4 quad) { return bits_of(kind) < 16 ? quad.xzyw : quad; }

// These two return the position of the tile's i-th load, and its run or group in that row. The orders keep a subgroup's
// loads close together in memory, and its stores on different banks.
uvec2 place_of_run(uint kind, uint i) {
  if (kind == VALUES) return uvec2(i / RUNS, i % RUNS);
  return uvec2(i / 16 % (KV_TILE / 8) * 8 + i % 8, i / (2 * KV_TILE) * 2 + i / 8 % 2);
}
uvec2 place_of_group(uint i) { return uvec2(i / (4 * GROUPS) * 4 + i % 4, i / 4 % GROUPS); }

// A thread's i-th load is number i * THREADS + t of the tile. Where the places of those two terms simply add up, the
// first becomes a constant part of the addresses. This returns the two numbers whose places are to be added.
uvec2 terms_of(uint i, uint period) {
  const uint t = gl_LocalInvocationID.x;
  return THREADS % period == 0 ? uvec2(t, i * THREADS) : uvec2(t + i * THREADS, 0);
}
uvec2 terms_of_run(uint kind, uint i) { return terms_of(i, kind == KEYS ? 2 * KV_TILE : RUNS); }
bool has_load(uint i, uint count) { return (i + 1) * THREADS <= count || i * THREADS + gl_LocalInvocationID.x < count; }

uvec4 four_words(Words words, uint index, bool aligned) {
  if (aligned) return Words4(words).at[index / 4];
  return uvec4(words.at[index], words.at[index + 1], words.at[index + 2], words.at[index + 3]);
}

// `first` is a position in the page.
void fetch_tile(uint kind, Words page, uint kv_head, uint first) {
  const uint bits = bits_of(kind);
  const uint start = kind == KEYS ? keys_of(kv_head) : values_of(kv_head);
  if (bits == 16) {
    [[unroll]] for (uint i = 0; i < THREAD_RUNS; ++i) {
      if (!has_load(i, KV_TILE * RUNS)) continue;
      const uvec2 terms = terms_of_run(kind, i);
      const uvec2 own = place_of_run(kind, terms.x), step = place_of_run(kind, terms.y);
      const uint offset = 4 * start + 8 * quad_index(kind == KEYS, first + own.x, 2 * own.y);
      fetched_runs[kind][i] =
          Words4(address_after(uvec2(page), offset)).at[quad_index(kind == KEYS, step.x, 2 * step.y) / 2];
    }
    return;
  }
  [[unroll]] for (uint i = 0; i < THREAD_GROUPS; ++i) {
    if (!has_load(i, KV_TILE * GROUPS)) continue;
    const uvec2 place = place_of_group(i * THREADS + gl_LocalInvocationID.x);
    const uint row = start + (first + place.x) * row_words(bits);
    Words codes = Words(address_after(uvec2(page), 4 * (row + place.y * bits)));
    [[unroll]] for (uint part = 0; part < bits / 4; ++part)
      fetched_codes[kind][i][part] = four_words(codes, 4 * part, row_words(bits) % 4 == 0);
    fetched_scales[kind][i] = page.at[row + code_words(bits) + place.y / 2];
  }
}

// Expands the eight codes that start at bit `low` of each byte. Under an exponent that makes that bit worth 1, a code
// is the FP16 number (1024 >> low) + code, from which an exact subtraction leaves the signed value.
uvec4 expanded_run(uvec2 bytes, uint bits, uint low, f16vec2 scale) {
  const uint mask = (((1u << bits) - 1) << low) * BOTH_FP16;
  // Flipping the sign bit of a Q8 code adds 128 to it, as Q4 codes already have 8 added.
  const uint flipped = ((FP16_EXPONENT_OF_1024 - low) * FP16_EXPONENT_STEP + (bits == 8 ? 128 : 0)) * BOTH_FP16;
  uvec4 run;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const f16vec2 raised = unpackFloat2x16(((bytes[i / 2] >> (8 * (i % 2))) & mask) ^ flipped);
    precise const f16vec2 steps = raised - float16_t((1024 >> low) + (1 << (bits - 1)));
    run[i] = packFloat2x16(steps * scale);
  }
  return run;
}

// Positions from `written` on may hold NaN. The mask hides that in a score, but a weight of 0 would not hide it in a
// value, so those become zeros.
void share_tile(uint kind, uint written) {
  const uint bits = bits_of(kind);
  if (bits == 16) {
    [[unroll]] for (uint i = 0; i < THREAD_RUNS; ++i) {
      if (!has_load(i, KV_TILE * RUNS)) continue;
      const uvec2 terms = terms_of_run(kind, i);
      const uvec2 own = place_of_run(kind, terms.x), step = place_of_run(kind, terms.y);
      const uint at = own.x * TILE_STRIDE + own.y + (step.x * TILE_STRIDE + step.y);
      tile[at] = fetched_runs[kind][i];
      if (kind == VALUES && own.x + step.x >= written) tile[at] = uvec4(0);
    }
    return;
  }
  [[unroll]] for (uint i = 0; i < THREAD_GROUPS; ++i) {
    if (!has_load(i, KV_TILE * GROUPS)) continue;
    const uvec2 place = place_of_group(i * THREADS + gl_LocalInvocationID.x);
    const uint scales = kind == KEYS || place.x < written ? fetched_scales[kind][i] : 0;
    const f16vec2 scale = unpackFloat2x16(scales >> (16 * (place.y % 2))).xx;
    [[unroll]] for (uint part = 0; part < 2; ++part) {
      const uvec4 bytes = fetched_codes[kind][i][bits == 8 ? part : 0];
      const uint at = place.x * TILE_STRIDE + 4 * place.y + 2 * part;
      tile[at] = expanded_run(bytes.xy, bits, bits == 8 ? 0 : 4 * part, scale);
      tile[at + 1] = expanded_run(bytes.zw, bits, bits == 8 ? 0 : 4 * part, scale);
    }
  }
}
