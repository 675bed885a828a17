#include "cpu/kv_head.h"

#include <algorithm>
#include <array>

namespace shohin::cpu {
namespace {

// This many dequantized rows fit in the L1 cache.
constexpr size_t kRowsAtOnce = 16;
using Rows = std::array<float, kRowsAtOnce * kMaxAttentionHeadDim>;

template <class Element>
void write_column(const void* from, size_t count, uint8_t* page, size_t position) {
  auto* to = reinterpret_cast<Element*>(page) + position;
  for (size_t i = 0; i < count; ++i) to[i * kPageTokens] = static_cast<const Element*>(from)[i];
}

}  // namespace

void KvHead::write_row(KvType type, const float* from, uint8_t* row) const {
  if (is_quantized(type)) return quantize_kv_row(type, {from, size_}, row);
  if (type == KvType::kF16) return kernels_.floats_to_fp16(from, size_, reinterpret_cast<uint16_t*>(row));
  std::memcpy(row, from, size_ * sizeof(float));
}

void KvHead::write(uint8_t* kv_page, size_t position, const float* key, const float* value) const {
  write_row(cache_config_.values, value, kv_page + key_bytes_ + position * kv_row_bytes(cache_config_.values, size_));
  const KvType type = cache_config_.keys;
  if (is_quantized(type)) return write_row(type, key, kv_page + position * kv_row_bytes(type, size_));
  // Unquantized keys are stored transposed, as [head_dim][kPageTokens]. Then q . K^T and weights . V are both the
  // `accumulate` kernel, and neither needs a sum across lanes.
  if (type == KvType::kF32) return write_column<float>(key, size_, kv_page, position);
  std::array<uint16_t, kMaxAttentionHeadDim> fp16{};
  kernels_.floats_to_fp16(key, size_, fp16.data());
  write_column<uint16_t>(fp16.data(), size_, kv_page, position);
}

void KvHead::dequantize(KvType type, const uint8_t* rows, size_t first, size_t count, const uint8_t* upcoming,
                        float* to) const {
  const size_t row_bytes = kv_row_bytes(type, size_);
  for (size_t row = first; row < first + count; ++row, to += size_) {
    for (size_t line = 0; line < row_bytes; line += 64) __builtin_prefetch(upcoming + row * row_bytes + line, 0, 2);
    kernels_.dequantize_kv_row(rows + row * row_bytes, bits_of(type), size_, to);
  }
}

void KvHead::score(const uint8_t* kv_page, size_t positions, Strided<const float> queries, size_t count,
                   float* scores) const {
  const KvType type = cache_config_.keys;
  const uint8_t* values = kv_page + key_bytes_;
  if (!is_quantized(type))
    return accumulator(type)({queries, kv_page, count, size_, kPageTokens, {scores, kPageTokens}, values});
  alignas(64) Rows keys;
  std::array<float, kMaxQueries * kDenseRows> dots{};
  for (size_t first = 0; first < positions; first += kDenseRows) {
    dequantize(type, kv_page, first, kDenseRows, values, keys.data());
    kernels_.dot_rows(keys.data(), size_, queries, count, dots.data());
    for (size_t query = 0; query < count; ++query) {
      std::copy_n(&dots[query * kDenseRows], kDenseRows, scores + query * kPageTokens + first);
    }
  }
}

void KvHead::add_values(const uint8_t* kv_page, const uint8_t* next_kv_page, size_t positions, const float* weights,
                        size_t count, Strided<float> out) const {
  const KvType type = cache_config_.values;
  const uint8_t* stored = kv_page + key_bytes_;
  if (!is_quantized(type))
    return accumulator(type)({{weights, kPageTokens}, stored, count, positions, size_, out, next_kv_page});
  alignas(64) Rows values;
  for (size_t first = 0; first < positions; first += kRowsAtOnce) {
    const size_t rows = std::min(kRowsAtOnce, positions - first);
    dequantize(type, stored, first, rows, next_kv_page, values.data());
    kernels_.accumulate_f32({{weights + first, kPageTokens}, values.data(), count, rows, size_, out});
  }
}

}  // namespace shohin::cpu
