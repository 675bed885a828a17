#pragma once

#include "vulkan/matrix.h"

// How products are cut into workgroups and threads. Results are right for any choice that product.glsl's rules allow.
namespace shohin::vulkan {

struct ProductShape {
  size_t threads = 0;
  size_t thread_rows = 0;
  size_t tokens = 0;
  size_t in_flight = 0;
};

size_t choose_tile_rows(Epilogue epilogue, bool low_bit);
ProductShape choose_product_shape(const Matrix& matrix, size_t batch_rows, bool integer_dot);

}  // namespace shohin::vulkan
