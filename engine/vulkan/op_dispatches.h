#pragma once

#include "vulkan/arguments.h"
#include "vulkan/tile_config.h"

// The dispatches of single ops: their kernels and grids. They know nothing of the model, so the engine and the shader
// tests make the very same calls. Attention and DeltaNet are in mixer_dispatches.h.
namespace shohin::vulkan {

// One call of shaders/prepare.comp.
struct PrepareOp {
  enum class Source : uint8_t {
    kNormed = glsl::SOURCE_NORMED,
    kPlain = glsl::SOURCE_PLAIN,
    kSwiglu = glsl::SOURCE_SWIGLU
  };

  Source source = Source::kNormed;
  size_t forms = 0;
  size_t hadamard = 0;  // The block size of the rotation, or 0 for none.
  bool gathers = false;
  size_t rows = 0;  // The bucket of the batch size.
};

Dispatch prepare_dispatch(const PrepareOp& prepare, const PrepareArguments& arguments);

// Returns one dispatch per piece of the matrix, and fills in the arguments that describe the piece and its outputs.
std::vector<Dispatch> matmul_dispatches(const MatmulOp& matmul, const TileConfig& config, size_t forms,
                                        const DeviceFeatures& features, MatmulArguments arguments);

// The first dispatch summarizes `rows` rows of logits, and the second lists their best candidates.
std::vector<Dispatch> top_k_dispatches(const TopKArguments& arguments, size_t rows);

// `max_part_bytes` only sizes the grid. A longer part is still copied whole.
Dispatch copy_parts_dispatch(const CopyArguments& arguments, size_t parts, size_t max_part_bytes);

constexpr size_t kReadMemoryThreads = 512;
// The size of `memory` must be a multiple of kReadMemoryThreads * in_flight * 16 bytes.
Dispatch read_memory_dispatch(const Region& memory, VkDeviceAddress sink, size_t in_flight);

}  // namespace shohin::vulkan
