// Unpacks 1-bit and 2-bit weights into FP16 cooperative matrices, with bit operations in place of conversions.
//
// A fragment is one unit (see low_bit.glsl) of SIDE rows. Thread i of a subgroup loads word i % 4 of row i / 4, and the
// same word of every SUBGROUP / 4 rows further on. On some GPUs those are exactly the words that the thread's own
// matrix elements come from, and the weights never leave its registers. On others they pass through shared memory.
#include "cooperative.glsl"
#include "low_bit.glsl"

const bool IN_REGISTERS = QUARTERS != 0;
const uint WORDS = 4 * SIDE / SUBGROUP;
shared uvec4 expanded[IN_REGISTERS ? 1 : THREADS / SUBGROUP * 2 * SIDE];

const uint FP16_MASK = 0xffffu;
const uint FP16_SIGN = 0x8000u;
const uint CODE_MASK = 3;  // One 2-bit code.

// Only WORDS elements of each array are used. GLSL cannot assign arrays whose size is a specialization constant.
struct Fragment {
  uint codes[8];
  uint scale_pairs[8];
};

Fragment load_fragment(uint first_row, uint unit) {
  Fragment fragment;
  [[unroll]] for (uint i = 0; i < WORDS; ++i) {
    const uint row = (gl_SubgroupInvocationID + i * SUBGROUP) / 4;
    fragment.codes[i] = weights.at[4 * unit_index(first_row, unit) + gl_SubgroupInvocationID + i * SUBGROUP];
    fragment.scale_pairs[i] = scale_pair(first_row / SIDE * SIDE + row, unit);
  }
  return fragment;
}

// Returns the weights in columns 2w and 2w + 1 of a field, or with `upper` those in columns 2w + 8 and 2w + 9.
f16vec2 weight_pair(Fragment fragment, uint i, uint field, uint upper) {
  const uint own_scale = (fragment.scale_pairs[i] >> (16 * (gl_SubgroupInvocationID / 4 % 2))) & FP16_MASK;
  const uint word = fragment.codes[i];
  // A 1-bit code moves to the sign bit, where it turns -scale into +scale.
  if (BITS == 1)
    return unpackFloat2x16(((word << (15 - 8 * upper - field)) & (FP16_SIGN * BOTH_FP16)) ^
                           ((own_scale ^ FP16_SIGN) * BOTH_FP16));
  // The code stays where it is in the mantissa, under an exponent that makes its lowest bit worth 1. That gives the
  // number (1024 >> (2 * field)) + code, from which one exact subtraction leaves code - 1.
  const uint exponent = (FP16_EXPONENT_OF_1024 - 2 * field) * (FP16_EXPONENT_STEP * BOTH_FP16);
  const f16vec2 raised = unpackFloat2x16(((word >> (8 * upper)) & ((CODE_MASK * BOTH_FP16) << (2 * field))) | exponent);
  precise const f16vec2 weight = raised - float16_t((1024 >> (2 * field)) + 1);
  return weight * unpackFloat2x16(own_scale * BOTH_FP16);
}

// Returns SIDE columns of the fragment, starting at `column` of its unit.
Left weights_of(Fragment fragment, uint column) {
  Left matrix;
  if (IN_REGISTERS) {
    matrix = Left(0);
    [[unroll]] for (uint i = 0; i < matrix.length() / 2; ++i) {
      const f16vec2 pair =
          weight_pair(fragment, ((QUARTERS >> (2 * i)) & 1) % WORDS, column / 16, (QUARTERS >> (2 * i + 1)) & 1);
      matrix[2 * i] = pair.x;
      matrix[2 * i + 1] = pair.y;
    }
    return matrix;
  }
  const uint first = gl_SubgroupID * 2 * SIDE;
  subgroupBarrier();
  [[unroll]] for (uint i = 0; i < WORDS; ++i) {
    const uint row = (gl_SubgroupInvocationID + i * SUBGROUP) / 4;
    [[unroll]] for (uint upper = 0; upper < SIDE / 8; ++upper) {
      expanded[first + 2 * row + upper][gl_SubgroupInvocationID % 4] =
          packFloat2x16(weight_pair(fragment, i, column / 16, upper + column / 8 % 2));
    }
  }
  subgroupBarrier();
  coopMatLoad(matrix, expanded, first, 2, BY_ROWS);
  return matrix;
}
