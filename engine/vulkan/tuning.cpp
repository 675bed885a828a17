#include "vulkan/tuning.h"

#include <algorithm>
#include <cstdlib>

namespace shohin::vulkan {
static size_t knob(std::string name, size_t d) { const char* v = getenv(name.c_str()); return v ? strtoul(v, nullptr, 10) : d; }

size_t choose_tile_rows(Epilogue epilogue, bool low_bit) {
  if (epilogue == Epilogue::kSwiglu) return 64;
  if (epilogue == Epilogue::kAdd) return 32;
  return low_bit ? knob("TILE", 32) : 4;
}

ProductShape choose_product_shape(const Matrix& matrix, size_t batch_rows, bool integer_dot) {
  const size_t tokens = std::min<size_t>(batch_rows, integer_dot && matrix.format() ? knob("TOK", 8) : 4);
  if (!matrix.format()) return {256, std::max<size_t>(1, matrix.tile_rows() / 16), tokens, 1};
  if (tokens > 1) return {256, knob("BR", 2), tokens, 1};
  const std::string e = std::to_string(int(matrix.epilogue()));
  const size_t threads = knob("T" + e, matrix.epilogue() == Epilogue::kAdd ? 512 : 256);
  const size_t thread_rows = knob("R" + e, 1);
  const size_t lanes = threads * thread_rows / matrix.tile_rows();
  const size_t steps = ceil_div(matrix.stack().columns * matrix.format()->bits / 128, lanes);
  const size_t most = integer_dot ? knob("F" + e, 5) : 1;
  return {threads, thread_rows, 1, ceil_div(steps, ceil_div(steps, most))};
}

}  // namespace shohin::vulkan
