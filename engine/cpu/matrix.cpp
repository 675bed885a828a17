#include "cpu/matrix.h"

#include <algorithm>

namespace shohin::cpu {
namespace {

// Bits 0, 2, 4 and so on of each 16-bit lane, gathered in the lane's low byte.
uint64_t even_bits(uint64_t lanes) {
  lanes &= 0x5555555555555555;
  lanes = (lanes | lanes >> 1) & 0x3333333333333333;
  lanes = (lanes | lanes >> 2) & 0x0f0f0f0f0f0f0f0f;
  return lanes | lanes >> 4;
}

void pack_row(const FoldedRow& folded, LowBitFormat format, size_t row, uint8_t* tile) {
  const size_t steps = format.group / 8;
  const size_t plane_bytes = steps * kStripRows;
  const uint8_t* codes = folded.codes.data();
  for (const uint16_t scale : folded.scales) {
    uint8_t* bytes = tile + 4 * (row % 8) + row / 8;
    if (format.bits == 1) {
      for (size_t step = 0; step < steps; ++step) bytes[step * kStripRows] = *codes++;
    } else {
      for (size_t step = 0; step < steps; step += 4, codes += 8) {
        const uint64_t high = even_bits(load_unaligned<uint64_t>(codes) >> 1);
        const uint64_t low = even_bits(load_unaligned<uint64_t>(codes));
        for (size_t lane = 0; lane < 4; ++lane) {
          bytes[(step + lane) * kStripRows] = static_cast<uint8_t>(high >> 16 * lane);
          bytes[(step + lane) * kStripRows + plane_bytes] = static_cast<uint8_t>(low >> 16 * lane);
        }
      }
    }
    store_unaligned(tile + format.bits * plane_bytes + 2 * row, scale);
    tile += tile_bytes(format.bits, format.group);
  }
}

}  // namespace

size_t Matrix::panel_bytes() const {
  if (!format_) return kDenseRows * gguf::encoded_bytes(stack_->type, stack_->columns);
  return stack_->columns / format_->group * tile_bytes(format_->bits, format_->group);
}

size_t Matrix::bytes() const { return round_up(panels() * panel_bytes(), 64); }

Strip Matrix::strip(size_t index) const {
  const LowBitFormat format = format_.value();
  return {panel(index), format.bits, format.group, stack_->columns / format.group};
}

void Matrix::pack_panel(size_t index, FoldedRow& scratch, uint8_t* panel) const {
  for (size_t local = 0; local < panel_rows(); ++local) {
    const size_t row = index * panel_rows() + local;
    if (format_) {
      scratch.fold(*stack_, row);
      pack_row(scratch, *format_, local, panel);
    } else if (row < stack_->rows) {
      const size_t row_bytes = panel_bytes() / kDenseRows;
      std::memcpy(panel + local * row_bytes, stack_->row(row), row_bytes);
    }
  }
}

void Matrix::load(const Model& model, ThreadPool& pool, uint8_t* home) {
  // The file's pages are dropped after each piece, so that no more than one piece is in memory twice.
  constexpr size_t kPieceBytes = size_t{32} << 20;
  constexpr size_t kTaskBytes = size_t{256} << 10;
  const size_t task_panels = ceil_div(kTaskBytes, panel_bytes());
  const size_t piece_panels = round_up(ceil_div(kPieceBytes, panel_bytes()), task_panels);
  for (size_t piece = 0; piece < panels(); piece += piece_panels) {
    pool.for_each(ceil_div(std::min(piece_panels, panels() - piece), task_panels), [&](size_t task, size_t) {
      FoldedRow scratch;
      const size_t first = piece + task * task_panels;
      for (size_t index = first; index < std::min(first + task_panels, panels()); ++index) {
        pack_panel(index, scratch, home + index * panel_bytes());
      }
    });
    model.release(*stack_);
  }
  data_ = home;
}

}  // namespace shohin::cpu
