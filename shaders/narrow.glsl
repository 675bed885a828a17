// The 16x8x16 cooperative matrix multiply, with both operands written straight into registers. Its result is only eight
// tokens wide, so a small batch wastes less of it than of a square one.
//
// Vulkan does not say which thread holds which element. This file assumes that thread 4g + t of 32 holds columns 2t,
// 2t + 1, 2t + 8 and 2t + 9 of rows g and g + 8 of the weights, the same columns of token g, and the sums of those two
// rows for tokens 2t and 2t + 1. Nor does Vulkan promise that subnormal FP16 operands are not flushed to zero, which
// gemv_narrow.comp relies on. This file is used only where narrow_probe.comp has confirmed both.
#include "cooperative.glsl"

#define NarrowLeft coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define NarrowRight coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB>
#define NarrowSums coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator>

// Each word is a pair of FP16 values. The first two are of row g, and the other two of row g + 8.
NarrowLeft left_of(uvec4 pairs) {
  NarrowLeft matrix = NarrowLeft(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const f16vec2 pair = unpackFloat2x16(pairs[2 * ((QUARTERS >> (2 * i)) & 1) + ((QUARTERS >> (2 * i + 1)) & 1)]);
    matrix[2 * i] = pair.x;
    matrix[2 * i + 1] = pair.y;
  }
  return matrix;
}

NarrowRight right_of(uvec2 pairs) {
  NarrowRight matrix = NarrowRight(0);
  [[unroll]] for (uint i = 0; i < 2; ++i) {
    const f16vec2 pair = unpackFloat2x16(pairs[i]);
    matrix[2 * i] = pair.x;
    matrix[2 * i + 1] = pair.y;
  }
  return matrix;
}

// The first two are of row g, and the other two of row g + 8.
vec4 own_sums(NarrowSums sums) { return vec4(sums[0], sums[1], sums[2], sums[3]); }
