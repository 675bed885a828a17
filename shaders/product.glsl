// What every matrix product shares. A workgroup owns a tile of rows for TOKENS tokens, and its threads split the
// columns into lanes. The including shader defines accumulate().
#include "common.glsl"

// STORE and SWIGLU divide by the input's root mean square. A SWIGLU tile is 32 gate rows and their 32 up rows.
// ADD adds to the residual stream, and writes the next block's operand if FORMS asks for it.
const uint STORE = 0, SWIGLU = 1, ADD = 2;
layout(constant_id = 2) const uint EPILOGUE = STORE;
layout(constant_id = 3) const uint TILE = 32;
layout(constant_id = 4) const uint THREAD_ROWS = 1;
layout(constant_id = 5) const uint TOKENS = 1;
layout(constant_id = 6) const uint COLUMNS = 128;
const uint ROW_THREADS = TILE / THREAD_ROWS;
const uint LANES = THREADS / ROW_THREADS;
const uint STAGED = 32 * TOKENS;
#include "operand.glsl"

layout(push_constant) uniform Arguments {
  Operand operand;
  Operand next;
  ConstWords weights;
  ConstWords scales;
  Floats outputs;
  ConstFloats next_norm;
  ConstWords row_count;
  uint rows;
  uint first_output;
  uint output_stride;
  float epsilon;
};

float sums[TOKENS][THREAD_ROWS];
shared float partials[TOKENS * THREADS * THREAD_ROWS];  // [token][lane][row]
shared float squares[33 * TOKENS];

// Which rows (first + i * ROW_THREADS) and which lane this thread has.
uvec2 row_and_lane();
void accumulate(uint tile, uint row, uint lane, uint first_token);

float total_of(uint token, uint row) {
  float total = 0;
  [[unroll]] for (uint lane = 0; lane < LANES; ++lane)
    total += partials[(token * LANES + lane) * TILE + row];
  return total;
}

float sum_of_squares(uint token) {
  float sum = 0;
  [[unroll]] for (uint i = 0; i < 32; ++i)
    sum += squares[33 * token + i];
  return sum;
}

float inverse_rms(uint token) { return inversesqrt(sum_of_squares(token) / float(COLUMNS) + epsilon); }

void main() {
  const uint t = gl_LocalInvocationID.x;
  const uint first_token = gl_WorkGroupID.x * TOKENS;
  const uint tile = gl_WorkGroupID.y;
  // Rows past the batch's end in its last group of tokens are computed too. Nothing reads them.
  if (first_token > 0 && first_token >= row_count.at[0]) return;

  // These loads come first so that their latency passes behind the main loop.
  const uint OUTPUTS = EPILOGUE == SWIGLU ? 32 : TILE;
  const bool has_output = t < TOKENS * OUTPUTS;
  const uint token = t / OUTPUTS;
  const uint column = first_output + tile * OUTPUTS + t % OUTPUTS;
  const uint index = (first_token + token) * output_stride + column;
  const float residual = EPILOGUE == ADD && has_output ? outputs.at[index] : 0;
  const float norm = EPILOGUE == ADD && FORMS != 0 && has_output ? next_norm.at[column] : 0;
  float square = 0;
  if (EPILOGUE != ADD && t < 32 * TOKENS) {
    [[unroll]] for (uint i = 0; i < COLUMNS / 32; i += 32) {
      const uint group = i + t % 32;
      if (group < COLUMNS / 32)
        square += ConstFloats(operand.squares).at[(first_token + t / 32) * (COLUMNS / 32) + group];
    }
  }

  [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r)
      sums[n][r] = 0;
  }
  const uvec2 place = row_and_lane();
  accumulate(tile, place.x, place.y, first_token);
  [[unroll]] for (uint n = 0; n < TOKENS; ++n) {
    [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
      partials[(n * LANES + place.y) * TILE + place.x + r * ROW_THREADS] = sums[n][r];
    }
  }
  if (EPILOGUE != ADD && t < 32 * TOKENS) squares[staged_index(t)] = square;
  barrier();

  if (has_output) {
    const float total = total_of(token, t % OUTPUTS);
    if (EPILOGUE == STORE) {
      if (tile * TILE + t % OUTPUTS < rows) outputs.at[index] = total * inverse_rms(token);
    } else if (EPILOGUE == SWIGLU) {
      const float scale = inverse_rms(token);
      write_value(next, t, index, silu(total * scale) * total_of(token, 32 + t % OUTPUTS) * scale);
    } else {
      const float updated = residual + total;
      outputs.at[index] = updated;
      if (FORMS != 0) {
        write_value(next, t, index, updated * norm);
        squares[staged_index(t)] = updated * updated;
      }
    }
  }
  if (FORMS == 0) return;
  barrier();
  if (t < TOKENS) {
    const uint group = ((first_token + t) * output_stride + first_output) / 32 + tile;
    write_codes(next, t, group);
    if (EPILOGUE == ADD) next.squares.at[group] = sum_of_squares(t);
  }
}
