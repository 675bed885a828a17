#pragma once

#include "vulkan/product_shape.h"
#include "vulkan/residents.h"

namespace shohin::vulkan {

// The kernels for one bucket of batch sizes.
struct KernelChoice {
  size_t rows = 0;
  Tier family = Tier::kPortable;
  // Given a product's name and the shapes that fit it.
  std::function<ProductShape(const std::string&, std::span<const ProductShape>)> pick;
};

// The dispatches of one block, which runs as a part of `range`. In a small batch each kernel writes the operand of the
// next, across blocks too, which leaves five dependent dispatches in a DeltaNet layer and seven in an attention layer.
// A rotated operand takes one more.
std::vector<Dispatch> block_dispatches(const Residents& residents, size_t index, BlockRange range,
                                       const KernelChoice& choice);

// From the mailbox, before a run, and the residual stream back to it.
Dispatch fetch_batch(const Residents& residents, size_t rows);
Dispatch return_residual(const Residents& residents, size_t rows);

}  // namespace shohin::vulkan
