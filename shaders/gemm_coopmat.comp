#version 460
// The prefill matmul: 1-bit or 2-bit weights times many tokens of FP16 activations, with cooperative matrices. A
// workgroup computes TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues.
//
// Unlike in the other matmuls, LANES divides the tokens and not the columns. Each subgroup walks all the columns with
// DOWN by ACROSS accumulator matrices, so each unpacked weight serves many tokens. The activations are double-buffered
// in shared memory: the next STEP columns are fetched while the current ones are multiplied.
#include "matmul.glsl"
#include "low_bit_fragments.glsl"

layout(constant_id = STEP_ID) const uint STEP = 64;  // Columns between barriers.
const uint DOWN = TILE / (THREADS / SUBGROUP / LANES) / SIDE;
const uint ACROSS = TOKENS / LANES / SIDE;
const uint STEP_RUNS = TOKENS * STEP / 8;
const uint THREAD_RUNS = (STEP_RUNS + THREADS - 1) / THREADS;
const uint STRIDE = STEP / 8 + 1;  // The spare run puts neighbouring tokens on different banks.

shared uvec4 steps[2 * TOKENS * STRIDE];
shared float factors[TOKENS];
Sums sums[DOWN][ACROSS];
uvec4 fetched[THREAD_RUNS];

// Returns the token and the column of one of the runs that this thread fetches. A run is eight FP16 values.
uvec2 place_of_run(uint i) {
  const uint run = min(i * THREADS + gl_LocalInvocationID.x, STEP_RUNS - 1);
  return uvec2(run / (2 * STEP) * 16 + run % 16, run / 16 % (STEP / 8) * 8);
}

void fetch_step(uint first_token, uint column) {
  [[unroll]] for (uint i = 0; i < THREAD_RUNS; ++i) {
    const uvec2 place = place_of_run(i);
    fetched[i] = ConstWords4(operand.packed).at[fp16_index(first_token + place.x, COLUMNS, place.y) + 2 * column];
  }
}

void share_step(uint step) {
  [[unroll]] for (uint i = 0; i < THREAD_RUNS; ++i) {
    const uvec2 place = place_of_run(i);
    if (i * THREADS + gl_LocalInvocationID.x < STEP_RUNS)
      steps[(step % 2 * TOKENS + place.x) * STRIDE + place.y / 8] = fetched[i];
  }
  barrier();
}

// Returns the first weight row of fragment m. For SwiGLU, each fragment of gate is followed by its fragment of up.
uint row_of(uint first_row, uint m) {
  if (EPILOGUE != EPILOGUE_SWIGLU) return first_row + m * SIDE;
  const uint result = first_row / 2 + m / 2 * SIDE;
  return result + result / 32 * 32 + m % 2 * 32;
}

void accumulate(uint first_row, uint first_token, uint own_token) {
  Fragment coming[DOWN];
  [[unroll]] for (uint m = 0; m < DOWN; ++m)
    coming[m] = load_fragment(row_of(first_row, m), 0);
  fetch_step(first_token, 0);
  share_step(0);
  [[dont_unroll]] for (uint unit = 0; unit < UNITS; ++unit) {
    Fragment fragments[DOWN];
    [[unroll]] for (uint m = 0; m < DOWN; ++m) {
      fragments[m] = coming[m];
      coming[m] = load_fragment(row_of(first_row, m), min(unit + 1, UNITS - 1));
    }
    [[unroll]] for (uint first = 0; first < loop_end(UNIT_COLUMNS); first += STEP) {
      const uint step = unit * (UNIT_COLUMNS / STEP) + first / STEP;
      fetch_step(first_token, min((step + 1) * STEP, COLUMNS - STEP));
      [[unroll]] for (uint column = 0; column < loop_end(STEP); column += SIDE) {
        Right tokens[ACROSS];
        [[unroll]] for (uint n = 0; n < ACROSS; ++n)
          coopMatLoad(tokens[n], steps, (step % 2 * TOKENS + own_token + n * SIDE) * STRIDE + column / 8, STRIDE,
                      BY_COLUMNS);
        [[unroll]] for (uint m = 0; m < DOWN; ++m) {
          const Left matrix = weights_of(fragments[m], first + column);
          [[unroll]] for (uint n = 0; n < ACROSS; ++n)
            sums[m][n] = coopMatMulAdd(matrix, tokens[n], sums[m][n]);
        }
      }
      share_step(step + 1);
    }
  }
}

void share_factors(uint first_token) {
  const uint QUADS = COLUMNS / 128;
  for (uint token = gl_LocalInvocationID.x; token < TOKENS; token += THREADS) {
    vec4 sum = vec4(0);
    [[unroll]] for (uint i = 0; i < QUADS; ++i)
      sum += ConstFloats4(operand.squares).at[(first_token + token) * QUADS + i];
    factors[token] = FP16_HEADROOM * inverse_rms(dot(sum, vec4(1)));
  }
}

void write_swiglu(Sums gate, Sums up, uint token, uint column) {
  [[unroll]] for (int i = 0; i < gate.length(); ++i)
    gate[i] = silu(gate[i]) * up[i];
  if (WRITES_VALUES) coopMatStore(gate, next.values.at, token * output_stride + column, output_stride, BY_COLUMNS);
  if (WRITES_FP16)
    coopMatStore(Fp16Sums(gate * (1 / FP16_HEADROOM)), next.packed.at, fp16_index(token, output_stride, column), 2,
                 BY_COLUMNS);
}

void main() {
  const uint first_token = gl_WorkGroupID.x * TOKENS;
  if (is_past_the_batch(first_token)) return;
  const uint own_token = gl_SubgroupID % LANES * ACROSS * SIDE;
  const uint first_row = gl_WorkGroupID.y * TILE + gl_SubgroupID / LANES * DOWN * SIDE;
  if (EPILOGUE != EPILOGUE_ADD) share_factors(first_token);
  [[unroll]] for (uint m = 0; m < DOWN; ++m) {
    [[unroll]] for (uint n = 0; n < ACROSS; ++n)
      sums[m][n] = Sums(0);
  }
  accumulate(first_row, first_token, own_token);

  [[unroll]] for (uint n = 0; n < ACROSS; ++n) {
    const uint token = first_token + own_token + n * SIDE;
    Sums factor = Sums(FP16_HEADROOM);
    if (EPILOGUE != EPILOGUE_ADD) coopMatLoad(factor, factors, own_token + n * SIDE, 0, BY_ROWS);
    [[unroll]] for (uint m = 0; m < DOWN; m += EPILOGUE == EPILOGUE_SWIGLU ? 2 : 1) {
      if (row_of(first_row, m) >= rows) continue;
      Sums result = sums[m][n] * factor;
      if (EPILOGUE == EPILOGUE_SWIGLU) {
        write_swiglu(result, sums[(m + 1) % DOWN][n] * factor, token, first_output + (first_row + m * SIDE) / 2);
        continue;
      }
      const uint index = token * output_stride + first_output + first_row + m * SIDE;
      if (EPILOGUE == EPILOGUE_ADD) {
        Sums residual;
        coopMatLoad(residual, outputs.at, index, output_stride, BY_COLUMNS);
        result += residual;
      }
      coopMatStore(result, outputs.at, index, output_stride, BY_COLUMNS);
    }
  }
}
