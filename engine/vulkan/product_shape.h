#pragma once

#include "vulkan/abilities.h"
#include "vulkan/matrix.h"

// How products are cut into workgroups and threads.
namespace shohin::vulkan {

// The fields are the constants of shaders/product.glsl.
struct ProductShape {
  enum class Method : uint8_t { kThreads, kTables, kMatrixLanes, kMatrixTiles };

  Method method = Method::kThreads;
  size_t threads = 0;
  size_t tile = 0;
  size_t tokens = 0;
  size_t lanes = 0;
  size_t step = 0;  // Units in flight, or for tiles the columns between barriers.

  std::string name() const;
};

// One product of a batch. `family` is the tier whose kernels multiply its low-bit matrices.
struct Product {
  const Matrix& matrix;
  size_t batch_rows = 0;
  size_t output_stride = 0;
  Tier family = Tier::kPortable;
};

// The shapes worth trying that fit this product and device. The first is the choice without tuning.
std::vector<ProductShape> shapes_for(const Product& product, const Abilities& abilities);

Kernel product_kernel(const Product& product, const ProductShape& shape, size_t forms, const Abilities& abilities);

}  // namespace shohin::vulkan
