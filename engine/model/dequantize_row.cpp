#include "model/dequantize_row.h"

#include "model/dequantize.h"
#include "model/fold.h"

namespace shohin {
namespace {

template <size_t kBits>
void expand(const FoldedRow& row, size_t group, std::span<float> weights) {
  constexpr size_t kPerByte = 8 / kBits;
  constexpr int kCodeMask = (1 << kBits) - 1;
  for (size_t byte = 0; byte < row.codes.size(); byte += group / kPerByte) {
    const float scale = fp16_to_float(row.scales[byte * kPerByte / group]);
    for (size_t i = 0; i < group; ++i) {
      const int code = (row.codes[byte + i / kPerByte] >> (kBits * (i % kPerByte))) & kCodeMask;
      weights[byte * kPerByte + i] = scale * static_cast<float>(kBits == 1 ? 2 * code - 1 : code - 1);
    }
  }
}

}  // namespace

void dequantize_row(gguf::Type type, const uint8_t* row, std::span<float> weights) {
  const auto format = low_bit_format(type);
  if (!format) return Dequantizer<PortableFp16>::dequantize(type, row, weights.size(), weights.data());
  FoldedRow folded;
  folded.fold(type, row, weights.size());
  (format->bits == 1 ? expand<1> : expand<2>)(folded, format->group, weights);
}

}  // namespace shohin
