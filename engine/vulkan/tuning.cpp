#include "vulkan/tuning.h"

#include <algorithm>

namespace shohin::vulkan {

size_t choose_tile_rows(Epilogue epilogue, bool low_bit) {
  // A kernel that writes an operand must own a whole group of 32 results.
  if (epilogue == Epilogue::kSwiglu) return 64;
  // Conventional matrices that only store can be as short as ssm_alpha, and need enough workgroups all the same.
  return epilogue == Epilogue::kAdd || low_bit ? 32 : 4;
}

// The best of a sweep on an H100 and an H200. Two rows a thread halve the loads of activations. A product that adds has
// few tiles, so one token needs larger workgroups to fill the device.
ProductShape choose_product_shape(const Matrix& matrix, size_t batch_rows, bool integer_dot) {
  if (!matrix.format()) return {256, std::max<size_t>(1, matrix.tile_rows() / 16), std::min<size_t>(batch_rows, 4), 1};
  if (batch_rows > 1) return {256, 2, std::min<size_t>(batch_rows, integer_dot ? 8 : 4), 1};
  return {matrix.epilogue() == Epilogue::kAdd ? 512U : 256U, 2, 1, integer_dot ? 2U : 1U};
}

}  // namespace shohin::vulkan
