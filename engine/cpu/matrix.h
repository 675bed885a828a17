#pragma once

#include <optional>

#include "cpu/kernels.h"
#include "model/fold.h"
#include "model/model.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

// A stack in the CPU's layout: strips for low-bit types (see Strip), the file's own rows for the others.
class Matrix {
 public:
  explicit Matrix(const Stack& stack) : stack_(&stack), format_(low_bit_format(stack.type)) {}

  // Copies the weights from the file into `home`, which holds bytes() and outlives the matrix.
  void load(const Model& model, ThreadPool& pool, uint8_t* home);

  const Stack& stack() const { return *stack_; }
  const std::optional<LowBitFormat>& format() const { return format_; }
  size_t bytes() const;

  // The rows that a kernel takes at once: a strip, or kDenseRows.
  size_t panel_rows() const { return format_ ? kStripRows : kDenseRows; }
  size_t panels() const { return ceil_div(stack_->rows, panel_rows()); }
  size_t panel_bytes() const;
  const uint8_t* panel(size_t index) const { return data_ + index * panel_bytes(); }
  Strip strip(size_t index) const;

 private:
  void pack_panel(size_t index, FoldedRow& scratch, uint8_t* panel) const;

  const Stack* stack_;
  std::optional<LowBitFormat> format_;
  const uint8_t* data_ = nullptr;
};

constexpr size_t tile_bytes(size_t planes, size_t group) { return kStripRows * (planes * group / 8 + 2); }
constexpr size_t table_bytes(size_t group) { return sizeof(TableHeader) + 4 * group; }

}  // namespace shohin::cpu
