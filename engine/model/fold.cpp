#include "model/fold.h"

#include <algorithm>
#include <array>

#include "model/model.h"
#include "platform/fp16.h"

namespace shohin {
namespace {

using gguf::Type;
using Digits = std::array<uint8_t, 256>;

// Ternary types pack up to five base-3 digits into a byte, as a fixed-point fraction. Each multiplication by 3 pushes
// the next digit out of the top of the byte.
template <size_t kBytes, size_t kDigits>
uint8_t* unpack_base3(const uint8_t* bytes, uint8_t* digits) {
  std::array<uint8_t, kBytes> rest{};
  std::memcpy(rest.data(), bytes, kBytes);
  for (size_t n = 0; n < kDigits; ++n) {
    for (size_t i = 0; i < kBytes; ++i) {
      digits[n * kBytes + i] = static_cast<uint8_t>((rest[i] * 3) >> 8);
      rest[i] = static_cast<uint8_t>(rest[i] * 3);
    }
  }
  return digits + kBytes * kDigits;
}

void unpack_digits(Type type, const uint8_t* block, Digits& digits) {
  if (type == Type::kPTQ1_0) {
    unpack_base3<2, 4>(block + 24, unpack_base3<8, 5>(block + 16, unpack_base3<16, 5>(block, digits.data())));
  } else if (type == Type::kTQ1_0) {
    unpack_base3<4, 4>(block + 48, unpack_base3<16, 5>(block + 32, unpack_base3<32, 5>(block, digits.data())));
  } else {
    constexpr int kCodeMask = 0x03;
    for (size_t run = 0; run < 8; ++run) {
      for (size_t i = 0; i < 32; ++i) digits[32 * run + i] = (block[run / 4 * 32 + i] >> (2 * (run % 4))) & kCodeMask;
    }
  }
}

// Packs four digits, which are one per byte, into the four 2-bit fields of one byte.
void pack_digits(const Digits& digits, size_t count, uint8_t* codes) {
  for (size_t i = 0; i < count / 4; ++i) {
    const auto four = load_unaligned<uint32_t>(&digits[4 * i]);
    codes[i] = static_cast<uint8_t>(four | (four >> 6) | (four >> 12) | (four >> 18));
  }
}

// Handles the types whose blocks are a scale followed by codes that are already in column order.
template <size_t kCodeBytes>
void split_blocks(const uint8_t* row, FoldedRow& out) {
  uint8_t* codes = out.codes.data();
  for (uint16_t& scale : out.scales) {
    scale = load_unaligned<uint16_t>(row);
    std::memcpy(codes, row + 2, kCodeBytes);
    codes += kCodeBytes;
    row += 2 + kCodeBytes;
  }
}

}  // namespace

std::optional<LowBitFormat> low_bit_format(Type type) {
  switch (type) {
    case Type::kQ1_0:
      return LowBitFormat{1, 128};
    case Type::kQ2_0:
      return LowBitFormat{2, 64};
    case Type::kQ2_0_G128:
    case Type::kPQ2_0:
    case Type::kPTQ1_0:
    case Type::kTQ1_0:
    case Type::kTQ2_0:
      return LowBitFormat{2, 128};
    default:
      return std::nullopt;
  }
}

void FoldedRow::fold(Type type, const uint8_t* row, size_t columns) {
  const LowBitFormat format = low_bit_format(type).value();
  codes.resize(columns * format.bits / 8);
  scales.resize(columns / format.group);
  if (type == Type::kQ1_0 || type == Type::kQ2_0) return split_blocks<16>(row, *this);
  if (type == Type::kQ2_0_G128 || type == Type::kPQ2_0) return split_blocks<32>(row, *this);

  const gguf::TypeInfo& block = gguf::info(type);
  Digits digits{};
  for (size_t column = 0; column < columns; column += block.block_weights, row += block.block_bytes) {
    unpack_digits(type, row, digits);
    pack_digits(digits, block.block_weights, &codes[column / 4]);
    const auto scale = load_unaligned<uint16_t>(row + block.block_bytes - 2);
    std::fill_n(&scales[column / format.group], block.block_weights / format.group, scale);
  }
}

void FoldedRow::fold(const FusedLinear& fused, size_t row) {
  fold(fused.type, fused.row(std::min(row, fused.rows - 1)), fused.columns);
  if (row >= fused.rows) std::fill(scales.begin(), scales.end(), 0);
  if (!std::all_of(scales.begin(), scales.end(), fp16_is_finite)) {
    fail("corrupt: {} holds a scale that is not finite", fused.tensor_of_row(row).name);
  }
}

}  // namespace shohin
