// The main() of every matmul that splits its columns into LANES shares (split-K). A lane here is such a share, and not
// a thread of a subgroup. The lanes leave partial sums in shared memory, as [token][lane][row]. This file adds them up,
// applies the epilogue and writes the next matmul's operand.
//
// The including shader defines leave_partials(), PARTIAL_TOKENS (the tokens that it stores) and PARTIAL_FACTOR (which
// undoes the scaling of its operand).
const uint OUTPUTS = EPILOGUE == EPILOGUE_SWIGLU ? TILE / 2 : TILE;
const uint RESULTS = TOKENS * OUTPUTS;
const uint ROUNDS = (RESULTS + THREADS - 1) / THREADS;
const uint SQUARES = EPILOGUE != EPILOGUE_ADD ? 32 * TOKENS : FORMS != 0 ? RESULTS : 32;
const uint SQUARE_ROUNDS = (32 * TOKENS + THREADS - 1) / THREADS;
// With many results, it pays to work out each token's norm factor once, although that takes another barrier.
const bool SHARES_FACTORS = EPILOGUE != EPILOGUE_ADD && TOKENS > 2;
const uint STAGED = PACKS ? RESULTS : 32;
#include "operand_writer.glsl"

const uint PARTIAL_STRIDE = LANES * TILE + 4;
shared float partials[PARTIAL_TOKENS * PARTIAL_STRIDE];  // [token][lane][row]
shared float squares[SQUARES + SQUARES / 32];

void leave_partials(uint first_row, uint first_token);

float total_of(uint token, uint row) {
  float total = 0;
  [[unroll]] for (uint lane = 0; lane < LANES; ++lane)
    total += partials[token * PARTIAL_STRIDE + lane * TILE + row];
  return total * PARTIAL_FACTOR;
}

float sum_of_squares(uint group) {
  float sum = 0;
  [[unroll]] for (uint i = 0; i < 32; ++i)
    sum += squares[33 * group + i];
  return sum;
}

// Returns one of 32 shares of a token's sum of squares, so that 32 threads can load it together.
float share_of_squares(uint token, uint share) {
  float sum = 0;
  [[unroll]] for (uint i = 0; i < COLUMNS / 32; i += 32) {
    if (i + share < COLUMNS / 32) sum += ConstFloats(operand.squares).at[token * (COLUMNS / 32) + i + share];
  }
  return sum;
}

void finish_result(uint result, uint index, float residual, float norm) {
  const uint token = result / OUTPUTS;
  const uint own = result % OUTPUTS;
  if (EPILOGUE == EPILOGUE_ADD) {
    const float updated = residual + total_of(token, own);
    outputs.at[index] = updated;
    if (FORMS == 0) return;
    write_value(next, result, index, updated * norm);
    squares[staged_index(result)] = updated * updated;
    return;
  }
  const float scale = SHARES_FACTORS ? squares[33 * token] : inverse_rms(sum_of_squares(token));
  if (EPILOGUE == EPILOGUE_SWIGLU) {
    const uint gate = own + own / 32 * 32;
    write_value(next, result, index, silu(total_of(token, gate) * scale) * total_of(token, gate + 32) * scale);
  } else if (gl_WorkGroupID.y * TILE + own < rows) {
    outputs.at[index] = total_of(token, own) * scale;
  }
}

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint first_token = gl_WorkGroupID.x * TOKENS;
  const uint first_column = first_output + gl_WorkGroupID.y * OUTPUTS;
  if (is_past_the_batch(first_token)) return;

  // With one result per thread, the epilogue's loads are issued first, so that the main loop hides their latency.
  const bool EARLY = ROUNDS == 1;
  const uint own_index = (first_token + t / OUTPUTS) * output_stride + first_column + t % OUTPUTS;
  const bool adds_early = EARLY && EPILOGUE == EPILOGUE_ADD && t < RESULTS;
  float residual = adds_early ? outputs.at[own_index] : 0;
  float norm = adds_early && FORMS != 0 ? next_norm.at[first_column + t % OUTPUTS] : 0;
  float shares[SQUARE_ROUNDS];
  [[unroll]] for (uint i = 0; i < SQUARE_ROUNDS; ++i) {
    const uint at = i * THREADS + t;
    shares[i] = EPILOGUE != EPILOGUE_ADD && at < SQUARES ? share_of_squares(first_token + at / 32, at % 32) : 0;
  }

  leave_partials(gl_WorkGroupID.y * TILE, first_token);
  [[unroll]] for (uint i = 0; i < SQUARE_ROUNDS; ++i) {
    if (EPILOGUE != EPILOGUE_ADD && i * THREADS + t < SQUARES) squares[staged_index(i * THREADS + t)] = shares[i];
  }
  barrier();
  if (SHARES_FACTORS) {
    if (t < TOKENS) squares[33 * t] = inverse_rms(sum_of_squares(t));
    barrier();
  }

  for (uint result = t; result < RESULTS; result += THREADS) {
    const uint index = (first_token + result / OUTPUTS) * output_stride + first_column + result % OUTPUTS;
    if (!EARLY && EPILOGUE == EPILOGUE_ADD) residual = outputs.at[index];
    if (!EARLY && EPILOGUE == EPILOGUE_ADD && FORMS != 0) norm = next_norm.at[first_column + result % OUTPUTS];
    finish_result(result, index, residual, norm);
  }
  if (FORMS == 0) return;
  barrier();
  if (t < RESULTS / 32) {
    const uint token = first_token + 32 * t / OUTPUTS;
    const uint column = first_column + 32 * t % OUTPUTS;
    pack_group(next, t, token, output_stride, column);
    if (EPILOGUE == EPILOGUE_ADD) next.squares.at[(token * output_stride + column) / 32] = sum_of_squares(t);
  }
}
