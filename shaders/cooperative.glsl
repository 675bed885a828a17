// The types for cooperative matrices, which are Vulkan's way to use tensor cores. The threads of a subgroup hold a SIDE
// by SIDE matrix between them, and coopMatMulAdd computes Left * Right + Sums with FP16 inputs and FP32 sums.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "subgroup.glsl"

layout(constant_id = SUBGROUP_ID) const uint SUBGROUP = 32;
layout(constant_id = SIDE_ID) const uint SIDE = 16;  // 8 or 16
// What fragment_probe.comp found. For each pair of a thread's elements of a Left it has two bits: whether the pair is
// in the lower half of the rows, and whether it is in the right half of the columns. It is 0 for any other layout.
layout(constant_id = QUARTERS_ID) const uint QUARTERS = 0;

const uint FP16_EXPONENT_STEP = 0x0400u;
const uint FP16_EXPONENT_OF_1024 = 25;
const uint BOTH_FP16 = 0x10001u;  // Multiplying by this repeats 16 bits in both halves of a word.

#define Left coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>
#define Fp16Sums coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>
const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

// Returns `count`, for the end of a loop that should be unrolled only on real GPUs. Software devices have 8 by 8
// matrices and would take minutes to compile the unrolled code, so there the count is hidden from the compiler.
uint loop_end(uint count) { return SIDE == 8 ? count * min(gl_NumWorkGroups.z, 1) : count; }
