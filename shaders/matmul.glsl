// What every matrix product shares. A workgroup owns TILE rows for TOKENS tokens.
#include "common.glsl"
#include "operand.glsl"

// STORE and SWIGLU divide by the input's root mean square. SWIGLU's rows are 32 of gate and their 32 of up, in turn.
// ADD adds to the residual stream, and writes the next block's operand if FORMS asks for it.
layout(constant_id = EPILOGUE_ID) const uint EPILOGUE = EPILOGUE_STORE;
layout(constant_id = TILE_ID) const uint TILE = 32;
layout(constant_id = TOKENS_ID) const uint TOKENS = 1;
layout(constant_id = LANES_ID) const uint LANES = 1;
layout(constant_id = COLUMNS_ID) const uint COLUMNS = 128;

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

// Rows past the batch's end in its last group of tokens are computed too. Nothing reads them.
bool is_past_the_batch(uint first_token) { return first_token > 0 && first_token >= row_count.at[0]; }

float inverse_rms(float sum_of_squares) { return inversesqrt(sum_of_squares / float(COLUMNS) + epsilon); }
