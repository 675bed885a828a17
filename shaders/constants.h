// The numbers on which the host and the shaders must agree. This file is compiled both as C++ and as GLSL.
//
// NAME_ID is the id of the specialization constant NAME. A shader declares `layout(constant_id = NAME_ID)`, and the
// host lists `{glsl::NAME_ID, value}` in its Kernel. Ids are unique across all shaders.
#ifndef SHOHIN_SHADERS_CONSTANTS_H
#define SHOHIN_SHADERS_CONSTANTS_H

#ifdef __cplusplus
namespace shohin::vulkan::glsl {
using uint = unsigned int;
#endif

// Every shader
const uint THREADS_ID = 0;  // The workgroup size.

// Cooperative matrices. These must directly follow THREADS_ID: the Khronos validation layer finds a matrix's size by
// using its id as an index into the host's list, which is right only if no lower id is missing from that list.
const uint SUBGROUP_ID = 1;  // The subgroup size.
const uint SIDE_ID = 2;      // The rows and columns of one cooperative matrix: 8 or 16.
const uint QUARTERS_ID = 3;  // The register layout that fragment_probe.comp found, or 0.

// Every shader that writes an operand
const uint FORMS_ID = 4;  // The FORM_ bits in which the shader writes the next matmul's operand.

// Matmuls
const uint EPILOGUE_ID = 5;        // One of the EPILOGUE_ values.
const uint TILE_ID = 6;            // Weight rows per workgroup.
const uint TOKENS_ID = 7;          // Tokens per workgroup.
const uint LANES_ID = 8;           // The ways in which a sum is split. DeltaNet uses it too.
const uint COLUMNS_ID = 9;         // The length of a weight row.
const uint BITS_ID = 10;           // Bits per low-bit weight: 1 or 2.
const uint GROUP_ID = 11;          // Low-bit weights per scale.
const uint IN_FLIGHT_ID = 12;      // Loads that a thread issues before it uses the first.
const uint STEP_ID = 13;           // Columns between two barriers of gemm_coopmat.comp.
const uint TYPE_ID = 14;           // The GGUF id of a conventional weight type.
const uint BLOCK_WEIGHTS_ID = 15;  // Weights per block of that type.
const uint BLOCK_BYTES_ID = 16;    // Bytes per block of that type.

// prepare.comp
const uint SOURCE_ID = 17;    // One of the SOURCE_ values.
const uint STAGED_ID = 18;    // Columns per workgroup.
const uint HADAMARD_ID = 19;  // The block size of the Hadamard rotation, or 0.
const uint GATHERS_ID = 20;   // Whether a list says which rows to read.

// Attention
const uint HEAD_DIM_ID = 21;        // DeltaNet uses it too.
const uint HEADS_ID = 22;           // Query heads.
const uint KV_HEADS_ID = 23;        // Key and value heads.
const uint GATED_ID = 24;           // Whether each query head is followed by its output gate.
const uint KEY_BITS_ID = 25;        // The KV cache's type for keys: 4, 8, 16 or 32.
const uint VALUE_BITS_ID = 26;      // The KV cache's type for values.
const uint TOGETHER_ID = 27;        // Query heads per workgroup, all of one KV head.
const uint QUERIES_ID = 28;         // Queries (heads times tokens) per workgroup of flash attention.
const uint MAX_SPLITS_ID = 29;      // The most parts that the KV cache is split into.
const uint ROTATED_ID = 30;         // The dimensions of each head that RoPE rotates.
const uint ADJACENT_PAIRS_ID = 31;  // Whether RoPE pairs (2i, 2i + 1), and not (i, i + ROTATED / 2).
const uint NORMALIZES_ID = 32;      // Whether queries and keys get an RMS norm.

// DeltaNet
const uint KEY_HEADS_ID = 33;     // Query and key heads.
const uint VALUE_HEADS_ID = 34;   // Value heads, each with a state of its own.
const uint GROUPS_HEADS_ID = 35;  // Whether the output is ordered by key head.
const uint ROWS_ID = 36;          // Tokens that a workgroup takes at a time.

// Logits
const uint RUN_ID = 37;       // Logits per summary.
const uint WANTED_ID = 38;    // The fewest candidates that top_k.comp lists.
const uint CAPACITY_ID = 39;  // The most candidates that it has room for.

// The forms of a matmul's operand, as bits. operand.glsl describes their layouts.
const uint FORM_VALUES = 1;
const uint FORM_CODES = 2;
const uint FORM_FP16 = 4;
const uint FORM_FRAGMENTS_1_BIT = 8;
const uint FORM_FRAGMENTS_2_BIT = 16;

// What a matmul does with its sums. matmul.glsl describes each.
const uint EPILOGUE_STORE = 0;
const uint EPILOGUE_SWIGLU = 1;
const uint EPILOGUE_ADD = 2;

// What prepare.comp does to its input.
const uint SOURCE_NORMED = 0;
const uint SOURCE_PLAIN = 1;
const uint SOURCE_SWIGLU = 2;

// Positions per page of the KV cache.
const uint PAGE_TOKENS = 64;
// FP16 activations are stored divided by this, because the largest activations of real models exceed 65,504.
const float FP16_HEADROOM = 16;
// Floats per table of gemv_lut.comp. The spare one after the 16 entries puts neighbouring tables on different banks.
const uint TABLE_STRIDE = 17;
// Positions that flash_attention_coopmat.comp holds in shared memory at a time.
const uint KV_TILE = 32;

#ifdef __cplusplus
}  // namespace shohin::vulkan::glsl
#endif

#endif
