#include "vulkan/matrix.h"

#include <algorithm>
#include <array>

namespace shohin::vulkan {
namespace {

constexpr size_t kMaxPieceBytes = size_t{64} << 20;
constexpr size_t kMaxPieceTiles = 65535;  // The largest grid dimension that Vulkan guarantees.
constexpr size_t kBandRows = 32;
constexpr size_t kUnitBytes = 16;

// Returns which byte of a unit holds one of a field's 16 columns. shaders/low_bit.glsl explains these terms.
constexpr size_t unit_byte(size_t column) { return column % 8 / 2 * 4 + column % 2 * 2 + column / 8; }

// A table for repacking. A field's 16 codes come in 2 * kBits bytes. For each of those bytes and each value of it, the
// table has a unit with those codes in the lowest bits of the bytes where they belong.
template <size_t kBits>
constexpr auto kSpread = [] {
  std::array<std::array<std::array<uint64_t, 2>, 256>, 2 * kBits> table{};
  for (size_t column = 0; column < 16; ++column) {
    for (uint64_t byte = 0; byte < 256; ++byte) {
      const uint64_t code = (byte >> (column * kBits % 8)) & ((1U << kBits) - 1);
      table[column * kBits / 8][byte][unit_byte(column) / 8] |= code << (unit_byte(column) % 8 * 8);
    }
  }
  return table;
}();

template <size_t kBits>
void transpose_unit(const uint8_t* codes, uint8_t* unit) {
  std::array<uint64_t, 2> words{};
  for (size_t i = 0; i < kUnitBytes; ++i) {
    const std::array<uint64_t, 2>& spread = kSpread<kBits>[i % (2 * kBits)][codes[i]];
    for (size_t word = 0; word < 2; ++word) words[word] |= spread[word] << (i / (2 * kBits) * kBits);
  }
  std::memcpy(unit, words.data(), kUnitBytes);
}

size_t choose_tile_rows(Epilogue epilogue, bool low_bit) {
  // A workgroup that writes an operand must compute a whole group of 32 results, which takes 64 rows for SwiGLU.
  if (epilogue == Epilogue::kSwiglu) return 64;
  // A conventional matrix can have as few rows as ssm_alpha, and small tiles still give it enough workgroups.
  return epilogue == Epilogue::kAdd || low_bit ? 32 : 4;
}

Epilogue epilogue_of(const Sublayer& sublayer, const FusedLinear& fused) {
  if (&fused == &sublayer.output) return Epilogue::kAdd;
  const bool has_gate_and_up = sublayer.kind == SublayerKind::kFeedForward && sublayer.inputs.size() == 1;
  return has_gate_and_up ? Epilogue::kSwiglu : Epilogue::kStore;
}

}  // namespace

Matrix::Matrix(const Sublayer& sublayer, const FusedLinear& fused) : Matrix(fused, epilogue_of(sublayer, fused)) {}

Matrix::Matrix(const FusedLinear& fused, Epilogue epilogue)
    : fused_(&fused), format_(low_bit_format(fused.type)), epilogue_(epilogue) {
  tile_rows_ = choose_tile_rows(epilogue_, format_.has_value());
  tile_weight_bytes_ =
      tile_rows_ * (format_ ? fused.columns * format_->bits / 8 : gguf::encoded_bytes(fused.type, fused.columns));
  tile_scale_bytes_ = format_ ? tile_rows_ * fused.columns / format_->group * sizeof(uint16_t) : 0;
  const size_t tiles = ceil_div(fused.rows, tile_rows_);
  const size_t piece_tiles = std::min(kMaxPieceTiles, std::max<size_t>(1, kMaxPieceBytes / tile_weight_bytes_));
  for (size_t first = 0; first < tiles; first += piece_tiles)
    pieces_.push_back({first, std::min(piece_tiles, tiles - first)});
}

// The shader may read one word past the last block of a conventional type.
size_t Matrix::allocated_weight_bytes(const Piece& piece) const {
  return round_up(piece.tiles * tile_weight_bytes_ + (format_ ? 0 : 4), Arena::kAlignment);
}

size_t Matrix::bytes() const {
  size_t total = 0;
  for (const Piece& piece : pieces_) {
    total += allocated_weight_bytes(piece) + round_up(piece.tiles * tile_scale_bytes_, Arena::kAlignment);
  }
  return total;
}

size_t Matrix::source_row(size_t tile, size_t row) const {
  return row / tile_outputs() * (fused_->rows / 2) + tile * tile_outputs() + row % tile_outputs();
}

void Matrix::pack_tile(size_t tile, uint8_t* weights, uint8_t* scales) const {
  FoldedRow folded;
  for (size_t row = 0; row < tile_rows_; ++row) {
    if (!format_) {
      const size_t row_bytes = tile_weight_bytes_ / tile_rows_;
      std::memcpy(weights + row * row_bytes, fused_->row(std::min(source_row(tile, row), fused_->rows - 1)), row_bytes);
      continue;
    }
    folded.fold(*fused_, source_row(tile, row));
    const auto place = [row](size_t index, size_t count) {
      return (row / kBandRows * count + index) * kBandRows + row % kBandRows;
    };
    const size_t units = folded.codes.size() / kUnitBytes;
    for (size_t unit = 0; unit < units; ++unit) {
      const uint8_t* codes = &folded.codes[unit * kUnitBytes];
      uint8_t* to = weights + place(unit, units) * kUnitBytes;
      format_->bits == 1 ? transpose_unit<1>(codes, to) : transpose_unit<2>(codes, to);
    }
    for (size_t group = 0; group < folded.scales.size(); ++group)
      store_unaligned(scales + place(group, folded.scales.size()) * sizeof(uint16_t), folded.scales[group]);
  }
}

void Matrix::load(Arena& arena, const Transfer& transfer, ThreadPool& pool,
                  const std::function<void()>& after_reading) {
  const size_t tiles_at_once = Transfer::kBytes / (tile_weight_bytes_ + tile_scale_bytes_);
  for (Piece& piece : pieces_) {
    piece.weights = arena.take(allocated_weight_bytes(piece));
    piece.scales = arena.take(piece.tiles * tile_scale_bytes_);
    for (size_t done = 0; done < piece.tiles; done += tiles_at_once) {
      const size_t count = std::min(tiles_at_once, piece.tiles - done);
      const Region weights = transfer.staging().part(0, count * tile_weight_bytes_);
      const Region scales = transfer.staging().part(weights.size, count * tile_scale_bytes_);
      pool.for_each(count, [&](size_t i, size_t) {
        pack_tile(piece.first_tile + done + i, weights.host + i * tile_weight_bytes_,
                  scales.host + i * tile_scale_bytes_);
      });
      after_reading();
      transfer.copy(weights, piece.weights.part(done * tile_weight_bytes_, weights.size));
      if (format_) transfer.copy(scales, piece.scales.part(done * tile_scale_bytes_, scales.size));
    }
  }
}

}  // namespace shohin::vulkan
