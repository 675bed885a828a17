#pragma once

#include <algorithm>
#include <optional>

#include "cpu/kernels.h"
#include "model/fold.h"
#include "model/model.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

// The weights of a FusedLinear in the layout of one tier. That is strips (see kernels.h) for low-bit types and for
// types that have an int8 kernel, and the file's own rows for everything else.
class Matrix {
 public:
  Matrix(const FusedLinear& fused, const Kernels& kernels, bool exact);
  // The size in memory, which is the same on every tier.
  static size_t bytes(const FusedLinear& fused);

  // Repacks the weights from the file into `home`, which must have bytes() bytes and outlive the matrix.
  void load(const Model& model, ThreadPool& pool, uint8_t* home);

  const FusedLinear& fused() const { return *fused_; }
  const std::optional<LowBitFormat>& format() const { return format_; }
  // Returns the fastest kernel for this many tokens, or null if the matrix is multiplied in FP32.
  const MatmulKernel* matmul_kernel(size_t tokens) const;

  // A panel is the rows that a kernel processes together: a strip, or kDenseRows of the file's rows.
  size_t panel_rows() const { return panel_rows_; }
  size_t panels() const { return ceil_div(fused_->rows, panel_rows_); }
  size_t panel_bytes() const { return panel_bytes_; }
  const uint8_t* panel(size_t index) const { return data_ + index * panel_bytes_; }

  // Returns up to `columns` columns of a strip. `first_column` must be a multiple of kPieceColumns.
  StripPiece piece(size_t strip, size_t first_column, size_t columns) const {
    const LowBitFormat format = format_.value_or(LowBitFormat{});
    return {fused_->type, format.bits, format.group, std::min(columns, fused_->columns - first_column),
            panel(strip) + first_column / kPieceColumns * piece_bytes_};
  }

 private:
  void pack_panel(size_t index, FoldedRow& scratch, uint8_t* panel) const;

  const FusedLinear* fused_;
  const Kernels* kernels_;
  std::optional<LowBitFormat> format_;
  bool exact_;
  size_t panel_rows_;
  size_t panel_bytes_;
  size_t piece_bytes_;
  const uint8_t* data_ = nullptr;
};

}  // namespace shohin::cpu
