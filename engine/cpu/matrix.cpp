// Repacks weights from the GGUF file into the strips that kernels.h describes. This happens once, at load time, and the
// same copy then serves both decode and prefill.
#include "cpu/matrix.h"

#include <algorithm>
#include <array>

namespace shohin::cpu {
namespace {

// Below this many tokens, AMX spends most of its time unpacking weights, and table lookup is faster. The threshold is
// lower for 2-bit weights because their lookup takes twice as long.
constexpr size_t min_tile_tokens(LowBitFormat format) { return format.bits == 1 ? 32 : 24; }

bool is_quantized(gguf::Type type) { return gguf::info(type).block_weights > 1; }

size_t row_bytes(gguf::Type type, size_t columns) {
  const auto format = low_bit_format(type);
  if (!format) return gguf::encoded_bytes(type, columns);
  return columns / format->group * tile_bytes(format->bits, format->group) / kStripRows;
}

// Gathers bits 0, 2, 4 and so on into 32 adjacent bits, which extracts one bit plane from 2-bit codes. Each step closes
// the gaps between runs of bits, and so doubles their length.
uint32_t even_bits(uint64_t bits) {
  constexpr uint64_t kRunsOf1 = 0x5555555555555555;
  constexpr uint64_t kRunsOf2 = 0x3333333333333333;
  constexpr uint64_t kRunsOf4 = 0x0f0f0f0f0f0f0f0f;
  constexpr uint64_t kRunsOf8 = 0x00ff00ff00ff00ff;
  constexpr uint64_t kRunsOf16 = 0x0000ffff0000ffff;
  bits &= kRunsOf1;
  bits = (bits | (bits >> 1)) & kRunsOf2;
  bits = (bits | (bits >> 2)) & kRunsOf4;
  bits = (bits | (bits >> 4)) & kRunsOf8;
  bits = (bits | (bits >> 8)) & kRunsOf16;
  return static_cast<uint32_t>(bits | (bits >> 16));
}

// Exchanges the bits under the mask `lower` with those `distance` places above them.
uint32_t swap_bits(uint32_t bits, uint32_t lower, int distance) {
  const uint32_t differing = (bits ^ (bits >> distance)) & lower;
  return bits ^ differing ^ (differing << distance);
}

// Writes 32 columns of one row and plane as words in the order of bit_of_column(), and returns where the next 32 go.
template <size_t kWordBytes>
uint8_t* write_words(uint32_t columns, uint8_t* to) {
  constexpr uint32_t kSecondByte = 0x0000ff00;
  constexpr uint32_t kSecondNibbles = 0x00f000f0;  // Of each 16 bits.
  if constexpr (kWordBytes >= 4) columns = swap_bits(columns, kSecondByte, 8);
  if constexpr (kWordBytes >= 2) columns = swap_bits(columns, kSecondNibbles, 4);
  for (size_t byte = 0; byte < 4; byte += kWordBytes, to += kStripRows * kWordBytes) {
    const uint32_t word = columns >> (8 * byte);
    std::memcpy(to, &word, kWordBytes);
  }
  return to;
}

template <size_t kWordBytes>
void pack_low_bit_row(const FoldedRow& folded, LowBitFormat format, size_t row, uint8_t* tile) {
  const size_t plane_bytes = 4 * format.group;
  const uint8_t* codes = folded.codes.data();
  for (const uint16_t scale : folded.scales) {
    for (uint8_t* to = tile + row * kWordBytes; to < tile + plane_bytes; codes += 4 * format.bits) {
      if (format.bits == 1) {
        to = write_words<kWordBytes>(load_unaligned<uint32_t>(codes), to);
      } else {
        write_words<kWordBytes>(even_bits(load_unaligned<uint64_t>(codes)), to + plane_bytes);
        to = write_words<kWordBytes>(even_bits(load_unaligned<uint64_t>(codes) >> 1), to);
      }
    }
    store_unaligned(tile + format.bits * plane_bytes + 2 * row, scale);
    tile += tile_bytes(format.bits, format.group);
  }
}

// Returns the range of bytes [first, end) in which a block of this type has its FP16 fields.
std::array<size_t, 2> fp16_fields_of(gguf::Type type) {
  using gguf::Type;
  if (type == Type::kQ6_K) return {208, 210};
  return {0, type == Type::kQ4_1 || type == Type::kQ4_K || type == Type::kQ5_K ? 4U : 2U};
}

// Copies one row of a block-quantized type into its lane of a strip.
void interleave_row(const FusedLinear& fused, const uint8_t* from, size_t lanes, size_t row, uint8_t* strip) {
  const gguf::TypeInfo& type = gguf::info(fused.type);
  const size_t bytes = type.block_bytes;
  const auto [first_fp16_field, end_of_fp16_fields] = fp16_fields_of(fused.type);
  const size_t lane = row % lanes;
  uint8_t* to = strip + (row - lane) * bytes;
  for (size_t left = fused.columns / type.block_weights; left > 0; --left, from += bytes, to += kStripRows * bytes) {
    for (size_t at = 0; at < first_fp16_field; at += 4) std::memcpy(to + at * lanes + 4 * lane, from + at, 4);
    for (size_t at = first_fp16_field; at < end_of_fp16_fields; at += 2)
      std::memcpy(to + at * lanes + 2 * lane, from + at, 2);
    for (size_t at = end_of_fp16_fields; at < bytes; at += 4) std::memcpy(to + at * lanes + 4 * lane, from + at, 4);
  }
}

}  // namespace

Matrix::Matrix(const FusedLinear& fused, const Kernels& kernels, bool exact)
    : fused_(&fused),
      kernels_(&kernels),
      format_(low_bit_format(fused.type)),
      exact_(exact),
      panel_rows_(format_ || matmul_kernel(1) != nullptr ? kStripRows : kDenseRows),
      panel_bytes_(panel_rows_ * row_bytes(fused.type, fused.columns)),
      piece_bytes_(kStripRows * row_bytes(fused.type, kPieceColumns)) {}

size_t Matrix::bytes(const FusedLinear& fused) {
  const size_t rows = round_up(fused.rows, is_quantized(fused.type) ? kStripRows : kDenseRows);
  return round_up(rows * row_bytes(fused.type, fused.columns), 64);
}

const MatmulKernel* Matrix::matmul_kernel(size_t tokens) const {
  if (exact_) return nullptr;
  if (format_) return kernels_->tiles && tokens >= min_tile_tokens(*format_) ? &kernels_->tiles : &kernels_->lut;
  return kernels_->codes && is_quantized(fused_->type) ? &kernels_->codes : nullptr;
}

void Matrix::pack_panel(size_t index, FoldedRow& scratch, uint8_t* panel) const {
  constexpr std::array kByWordBytes = {pack_low_bit_row<1>, pack_low_bit_row<2>, pack_low_bit_row<4>};
  for (size_t local = 0; local < panel_rows_; ++local) {
    const size_t row = index * panel_rows_ + local;
    if (format_) {
      scratch.fold(*fused_, row);
      kByWordBytes[kernels_->word_bytes / 2](scratch, *format_, local, panel);
    } else if (row >= fused_->rows) {
      return;
    } else if (panel_rows_ == kStripRows) {
      interleave_row(*fused_, fused_->row(row), kernels_->lanes, local, panel);
    } else {
      std::memcpy(panel + local * panel_bytes_ / kDenseRows, fused_->row(row), panel_bytes_ / kDenseRows);
    }
  }
}

void Matrix::load(const Model& model, ThreadPool& pool, uint8_t* home) {
  // The file's pages are released after each portion, so at most one portion of the weights is in memory twice.
  constexpr size_t kPortionBytes = size_t{32} << 20;
  constexpr size_t kTaskBytes = size_t{256} << 10;
  const size_t task_panels = ceil_div(kTaskBytes, panel_bytes());
  const size_t portion_panels = round_up(ceil_div(kPortionBytes, panel_bytes()), task_panels);
  for (size_t portion = 0; portion < panels(); portion += portion_panels) {
    pool.for_each(ceil_div(std::min(portion_panels, panels() - portion), task_panels), [&](size_t task, size_t) {
      FoldedRow scratch;
      const size_t first = portion + task * task_panels;
      for (size_t index = first; index < std::min(first + task_panels, panels()); ++index) {
        pack_panel(index, scratch, home + index * panel_bytes());
      }
    });
    model.release(*fused_);
  }
  data_ = home;
}

}  // namespace shohin::cpu
