#pragma once

#include <algorithm>
#include <optional>

#include "cpu/kernels.h"
#include "model/fold.h"
#include "model/model.h"
#include "platform/thread_pool.h"

namespace shohin::cpu {

// A stack in a tier's layout: strips (see kernels.h), or the file's own rows where they are multiplied as floats.
class Matrix {
 public:
  Matrix(const FusedLinear& fused, const Kernels& kernels, bool exact);
  // The same for every tier.
  static size_t bytes(const FusedLinear& fused);

  // Copies the weights from the file into `home`, which holds bytes() and outlives the matrix.
  void load(const Model& model, ThreadPool& pool, uint8_t* home);

  const FusedLinear& fused() const { return *fused_; }
  const std::optional<LowBitFormat>& format() const { return format_; }
  // The fastest way to multiply this many tokens, or null if that is done in floats.
  const MatmulKernel* matmul_kernel(size_t tokens) const;

  // The rows that a kernel takes at once: a strip, or kDenseRows.
  size_t panel_rows() const { return panel_rows_; }
  size_t panels() const { return ceil_div(fused_->rows, panel_rows_); }
  size_t panel_bytes() const { return panel_bytes_; }
  const uint8_t* panel(size_t index) const { return data_ + index * panel_bytes_; }

  // Up to `columns` of a strip, from a multiple of kPieceColumns on.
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
