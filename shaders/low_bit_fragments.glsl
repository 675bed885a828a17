// Low-bit weights as cooperative matrices: fragments of SIDE rows. Thread i of a subgroup holds word i % 4 of row i / 4
// of a unit, and the same of each further SUBGROUP / 4 rows.
#include "cooperative.glsl"
#include "low_bit.glsl"

// Where those are just the words that its own elements come from, fragment_probe.comp finds this: for each pair of
// elements, a bit for the lower half of the rows and one for the right half of the columns. Elsewhere it is 0, and the
// weights go through shared memory.
layout(constant_id = QUARTERS_ID) const uint QUARTERS = 0;
const bool IN_REGISTERS = QUARTERS != 0;
const uint WORDS = 4 * SIDE / SUBGROUP;
shared uvec4 expanded[IN_REGISTERS ? 1 : THREADS / SUBGROUP * 2 * SIDE];

// WORDS of each are used. GLSL cannot assign arrays whose size is a specialization constant.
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

// Columns 2w and 2w + 1 of a field, or with `upper` the two that are 8 further.
f16vec2 weight_pair(Fragment fragment, uint i, uint field, uint upper) {
  const uint own_scale = fragment.scale_pairs[i] >> 16 * (gl_SubgroupInvocationID / 4 % 2) & 0xffff;
  const uint word = fragment.codes[i];
  if (BITS == 1)
    return unpackFloat2x16(word << 15 - 8 * upper - field & 0x80008000u ^ (own_scale ^ 0x8000u) * 0x10001u);
  // Under this exponent the field's lowest bit is worth 1.
  const uint exponent = (25 - 2 * field) * 0x04000400u;
  const f16vec2 raised = unpackFloat2x16(word >> 8 * upper & 0x00030003u << 2 * field | exponent);
  precise const f16vec2 weight = raised - float16_t((1024 >> 2 * field) + 1);
  return weight * unpackFloat2x16(own_scale * 0x10001u);
}

// The fragment's columns from `column` of its unit on.
Left weights_of(Fragment fragment, uint column) {
  Left matrix;
  if (IN_REGISTERS) {
    matrix = Left(0);
    [[unroll]] for (uint i = 0; i < matrix.length() / 2; ++i) {
      const f16vec2 pair =
          weight_pair(fragment, (QUARTERS >> 2 * i & 1) % WORDS, column / 16, QUARTERS >> 2 * i + 1 & 1);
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
