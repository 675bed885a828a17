// The constants and arguments that every matmul shares. A matmul multiplies weights, [rows][COLUMNS], by an operand,
// [tokens][COLUMNS], and gives [tokens][rows]. A workgroup computes TILE rows for TOKENS tokens.
//
// The op that follows is fused in as an epilogue, which saves a dispatch:
//   EPILOGUE_STORE writes the sums to `outputs`.
//   EPILOGUE_SWIGLU writes silu(gate) * up to `next`. Its rows alternate between 32 of gate and their 32 of up.
//   EPILOGUE_ADD adds the sums to the residual stream, and writes the next sublayer's operand if FORMS is not 0.
//
// The first two also finish the RMS norm of their input. Dividing by the root mean square commutes with the matmul, so
// it is done to the sums, and the shader that wrote the operand never had to see a whole row.
#include "common.glsl"
#include "operand.glsl"

// One of the EPILOGUE_ values in constants.h.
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

// A workgroup with any token of the batch computes all its TOKENS tokens. Nothing reads the extra results.
bool is_past_the_batch(uint first_token) { return first_token > 0 && first_token >= row_count.at[0]; }

float inverse_rms(float sum_of_squares) { return inversesqrt(sum_of_squares / float(COLUMNS) + epsilon); }
