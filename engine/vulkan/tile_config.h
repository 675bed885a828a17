#pragma once

#include "vulkan/device_features.h"
#include "vulkan/matrix.h"

// How a matmul is divided among workgroups and threads.
namespace shohin::vulkan {

// A choice of shader and of its specialization constants, which shaders/constants.h describes. Tuning files store its
// name().
struct TileConfig {
  enum class Method : uint8_t { kThreads, kLut, kCoopmatGemv, kCoopmatGemm, kNarrowGemv };

  Method method = Method::kThreads;
  size_t threads = 0;
  size_t tile = 0;
  size_t tokens = 0;
  size_t lanes = 0;
  size_t step = 0;  // STEP for kCoopmatGemm, and IN_FLIGHT for kThreads, kLut and kNarrowGemv.

  std::string name() const;
};

// The kernels that multiply low-bit weights. All the matmuls of a batch are of one family, because each family reads
// its own form of operand. The first three are those of the tiers, and kNarrow is a second family of the matrix tier.
enum class Family : uint8_t { kPortable, kDot, kMatrix, kNarrow };

Family family_of(Tier tier);
std::string_view name_of(Family family);
// Returns the form of operand that this family reads for weights of this type.
size_t form_of(Family family, gguf::Type type);

// One matmul for a bucket of batch sizes.
struct MatmulOp {
  const Matrix& matrix;
  size_t num_tokens = 0;
  size_t output_stride = 0;
  Family family = Family::kPortable;
};

// Returns the tile configs that are worth trying and fit this matmul and device. Without tuning, the first is used.
std::vector<TileConfig> tile_configs_for(const MatmulOp& matmul, const DeviceFeatures& features);

Kernel matmul_kernel(const MatmulOp& matmul, const TileConfig& config, size_t forms, const DeviceFeatures& features);

}  // namespace shohin::vulkan
