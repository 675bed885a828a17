#version 460
// The matmul for conventional weight types (F32, F16, BF16 and ggml's 4-bit to 8-bit quantizations) with FP32
// activations. A workgroup computes TILE rows for TOKENS tokens, and matmul.glsl has the shapes and the epilogues.
//
// The weights stay in the file's own blocks. A thread dequantizes four of them at a time and uses them for every token.
// TYPE is a specialization constant, so the driver keeps the code of only one type.
#include "matmul.glsl"
#include "matmul_threads.glsl"

// The ids of the types in a GGUF file.
const uint F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q8_0 = 8, Q4_K = 12, Q5_K = 13, Q6_K = 14, BF16 = 30;
layout(constant_id = TYPE_ID) const uint TYPE = F32;
layout(constant_id = BLOCK_WEIGHTS_ID) const uint BLOCK_WEIGHTS = 1;
layout(constant_id = BLOCK_BYTES_ID) const uint BLOCK_BYTES = 4;
layout(constant_id = IN_FLIGHT_ID) const uint IN_FLIGHT = 1;

const uint TWO_BITS = 3, SIX_BITS = 63;
const uint BF16_BITS = 0xffff0000u;  // A BF16 is the upper half of an FP32.

// Blocks are only 2-byte aligned, so a word may straddle two. The buffer has a spare word at its end for that.
uint word_at(uint offset) {
  const uint low = weights.at[offset / 4];
  return BLOCK_BYTES % 4 == 0 || offset % 4 == 0 ? low : (low >> 16) | (weights.at[offset / 4 + 1] << 16);
}
uvec4 bytes_at(uint offset) { return (uvec4(word_at(offset)) >> BYTE_SHIFTS) & BYTE_MASK; }
uint byte_at(uint offset) { return (weights.at[offset / 4] >> (8 * (offset % 4))) & BYTE_MASK; }
vec2 fp16_pair_at(uint offset) { return unpackHalf2x16(word_at(offset)); }
uvec4 nibbles_at(uint codes, uint j) { return (bytes_at(codes + j % 16) >> (4 * (j / 16))) & NIBBLE_MASK; }

// A block has two FP16 scales, 12 bytes with a 6-bit scale and a 6-bit minimum for each run of 32 weights, 32 bytes of
// fifth bits in Q5_K, and 128 bytes of nibbles. The last four runs keep their top two bits in the first eight bytes.
vec4 q4_or_q5_k(uint block, uint j) {
  const uint run = j / 32;
  const uint first = byte_at(block + 4 + run % 4);
  const uint second = byte_at(block + 8 + run % 4);
  const uint third = byte_at(block + 12 + run % 4);
  const uint steps = run < 4 ? first & SIX_BITS : (third & NIBBLE_MASK) | ((first >> 6) << 4);
  const uint block_min = run < 4 ? second & SIX_BITS : (third >> 4) | ((second >> 6) << 4);
  uvec4 codes = (bytes_at(block + (TYPE == Q5_K ? 48 : 16) + run / 2 * 32 + j % 32) >> (4 * (run % 2))) & NIBBLE_MASK;
  if (TYPE == Q5_K) codes |= ((bytes_at(block + 16 + j % 32) >> run) & 1) << 4;
  const vec2 scales = fp16_pair_at(block);
  return scales.x * float(steps) * vec4(codes) - scales.y * float(block_min);
}

// A block has 128 bytes of low nibbles, 64 bytes of high bit pairs, a signed byte of scale for each 16 weights, and an
// FP16 scale.
vec4 q6_k(uint block, uint j) {
  const uint quarter = j % 128 / 32;
  const uvec4 low = (bytes_at(block + j / 128 * 64 + quarter % 2 * 32 + j % 32) >> (4 * (quarter / 2))) & NIBBLE_MASK;
  const uvec4 high = (bytes_at(block + 128 + j / 128 * 32 + j % 32) >> (2 * quarter)) & TWO_BITS;
  const int steps = bitfieldExtract(int(byte_at(block + 192 + j / 16)), 0, 8);
  return fp16_pair_at(block + 206).y * float(steps) * (vec4(low | (high << 4)) - 32.0);
}

vec4 four_weights(uint row, uint column) {
  const uint block = (row * (COLUMNS / BLOCK_WEIGHTS) + column / BLOCK_WEIGHTS) * BLOCK_BYTES;
  const uint j = column % BLOCK_WEIGHTS;
  if (TYPE == F32) return ConstFloats4(weights).at[block / 16];
  if (TYPE == F16 || TYPE == BF16) {
    const uvec2 pairs = ConstWords2(weights).at[block / 8];
    if (TYPE == F16) return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
    return uintBitsToFloat((pairs.xxyy << uvec4(16, 0, 16, 0)) & BF16_BITS);
  }
  if (TYPE == Q4_K || TYPE == Q5_K) return q4_or_q5_k(block, j);
  if (TYPE == Q6_K) return q6_k(block, j);
  const vec2 scales = fp16_pair_at(block);
  if (TYPE == Q8_0) return scales.x * vec4(bitfieldExtract(ivec4(bytes_at(block + 2 + j)), 0, 8));
  if (TYPE == Q4_0) return scales.x * (vec4(nibbles_at(block + 2, j)) - 8.0);
  if (TYPE == Q4_1) return scales.x * vec4(nibbles_at(block + 4, j)) + scales.y;
  const uvec4 fifth = (uvec4(word_at(block + 2)) >> (j + uvec4(0, 1, 2, 3))) & 1;
  return scales.x * (vec4(nibbles_at(block + 6, j) | (fifth << 4)) - 16.0);
}

// Each row is contiguous, so neighbouring threads take neighbouring columns.
uvec2 row_and_lane() { return uvec2(gl_LocalInvocationID.x / LANES, gl_LocalInvocationID.x % LANES); }

void accumulate(uint row, uint lane, uint first_token) {
  // The loads of several turns are in flight together. A turn past the end of the row counts its last columns as zero.
  [[dont_unroll]] for (uint first = 4 * lane; first < COLUMNS; first += 4 * LANES * IN_FLIGHT) {
    [[unroll]] for (uint i = 0; i < IN_FLIGHT; ++i) {
      const bool inside = i == 0 || COLUMNS % (4 * LANES * IN_FLIGHT) == 0 || first + 4 * LANES * i < COLUMNS;
      const uint column = inside ? first + 4 * LANES * i : COLUMNS - 4;
      ConstFloats4 values = ConstFloats4(address_after(uvec2(operand.values), 4 * (first_token * COLUMNS + column)));
      [[unroll]] for (uint r = 0; r < THREAD_ROWS; ++r) {
        const vec4 w = four_weights(min(row + r * ROW_THREADS, rows - 1), column) * float(inside);
        [[unroll]] for (uint n = 0; n < TOKENS; ++n)
          sums[n][r] += dot(w, values.at[n * COLUMNS / 4]);
      }
    }
  }
}
