#include "reference/weights.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace shohin::reference {
namespace {

using gguf::Type;

uint32_t u16(const uint8_t* at) { return uint32_t{at[0]} | uint32_t{at[1]} << 8; }
uint32_t u32(const uint8_t* at) { return u16(at) | u16(at + 2) << 16; }

double fp16_at(const uint8_t* at) {
  const uint32_t exponent = u16(at) >> 10 & 31;
  const uint32_t fraction = u16(at) & 1023;
  const double sign = u16(at) >> 15 != 0 ? -1 : 1;
  if (exponent == 31) return fraction == 0 ? sign * HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  if (exponent == 0) return sign * fraction * 0x1p-24;
  return sign * (1024 + fraction) * (1U << exponent) * 0x1p-25;
}

// A byte holds up to five base-3 digits as a fixed-point fraction.
int base3_digit(uint8_t byte, size_t n) {
  constexpr std::array<int, 5> kPowers = {1, 3, 9, 27, 81};
  return ((byte * kPowers[n]) & 255) * 3 >> 8;
}

// Weights that take their digits from `bytes` bytes: weight j has digit j / bytes of byte j % bytes.
void base3_run(const uint8_t* qs, size_t bytes, size_t digits, double d, double* w) {
  for (size_t n = 0; n < digits; ++n) {
    for (size_t i = 0; i < bytes; ++i) w[n * bytes + i] = (base3_digit(qs[i], n) - 1) * d;
  }
}

// One scale and 128 sign bits, lowest bit first: set is +d, clear is -d.
void q1_0(const uint8_t* block, double* w) {
  const std::array<double, 2> levels = {-fp16_at(block), fp16_at(block)};
  for (size_t byte = 0; byte < 16; ++byte) {
    for (size_t bit = 0; bit < 8; ++bit) w[8 * byte + bit] = levels[block[2 + byte] >> bit & 1];
  }
}

// One scale and 2-bit codes, lowest bits first.
void q2_0(const uint8_t* block, size_t count, double* w) {
  const double d = fp16_at(block);
  const std::array<double, 4> levels = {-d, 0 * d, d, 2 * d};
  for (size_t byte = 0; byte < count / 4; ++byte) {
    for (size_t i = 0; i < 4; ++i) w[4 * byte + i] = levels[block[2 + byte] >> 2 * i & 3];
  }
}

void ptq1_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 26);
  base3_run(block, 16, 5, d, w);
  base3_run(block + 16, 8, 5, d, w + 80);
  base3_run(block + 24, 2, 4, d, w + 120);
}

void tq1_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 52);
  base3_run(block, 32, 5, d, w);
  base3_run(block + 32, 16, 5, d, w + 160);
  base3_run(block + 48, 4, 4, d, w + 240);
}

void tq2_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 64);
  for (size_t j = 0; j < 256; ++j) w[j] = ((block[32 * (j / 128) + j % 32] >> 2 * (j % 128 / 32) & 3) - 1) * d;
}

void q8_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  for (size_t j = 0; j < 32; ++j) w[j] = d * static_cast<int8_t>(block[2 + j]);
}

int nibble(const uint8_t* qs, size_t j) { return j < 16 ? qs[j] & 15 : qs[j - 16] >> 4; }

void q4_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  for (size_t j = 0; j < 32; ++j) w[j] = d * (nibble(block + 2, j) - 8);
}

void q4_1(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  const double m = fp16_at(block + 2);
  for (size_t j = 0; j < 32; ++j) w[j] = d * nibble(block + 4, j) + m;
}

void q5_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  const uint32_t qh = u32(block + 2);
  for (size_t j = 0; j < 32; ++j) w[j] = d * (nibble(block + 6, j) + 16 * static_cast<int>(qh >> j & 1) - 16);
}

// Q4_K, or Q5_K if there are high bits.
void k_quant(const uint8_t* block, const uint8_t* qh, const uint8_t* qs, double* w) {
  const uint8_t* s = block + 4;
  for (size_t b = 0; b < 8; ++b) {
    const double step = fp16_at(block) * (b < 4 ? s[b] & 63 : (s[b + 4] & 15) | (s[b - 4] >> 6) << 4);
    const double block_min = fp16_at(block + 2) * (b < 4 ? s[b + 4] & 63 : s[b + 4] >> 4 | (s[b] >> 6) << 4);
    for (size_t l = 0; l < 32; ++l) {
      const int q = (qs[32 * (b / 2) + l] >> 4 * (b % 2) & 15) + (qh != nullptr ? 16 * (qh[l] >> b & 1) : 0);
      w[32 * b + l] = step * q - block_min;
    }
  }
}

void q6_k(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 208);
  for (size_t j = 0; j < 256; ++j) {
    const size_t h = j / 128;
    const size_t g = j % 128 / 32;
    const int low = block[64 * h + 32 * (g % 2) + j % 32] >> 4 * (g / 2) & 15;
    const int high = block[128 + 32 * h + j % 32] >> 2 * g & 3;
    w[j] = d * static_cast<int8_t>(block[192 + j / 16]) * (low + 16 * high - 32);
  }
}

void decode_block(Type type, const uint8_t* block, double* w) {
  // clang-format off
  switch (type) {
    case Type::kF32: *w = std::bit_cast<float>(u32(block)); return;
    case Type::kF16: *w = fp16_at(block); return;
    case Type::kBF16: *w = std::bit_cast<float>(u16(block) << 16); return;
    case Type::kQ8_0: return q8_0(block, w);
    case Type::kQ4_0: return q4_0(block, w);
    case Type::kQ4_1: return q4_1(block, w);
    case Type::kQ5_0: return q5_0(block, w);
    case Type::kQ4_K: return k_quant(block, nullptr, block + 16, w);
    case Type::kQ5_K: return k_quant(block, block + 16, block + 48, w);
    case Type::kQ6_K: return q6_k(block, w);
    case Type::kQ1_0: return q1_0(block, w);
    case Type::kQ2_0: return q2_0(block, 64, w);
    case Type::kQ2_0_G128:
    case Type::kPQ2_0: return q2_0(block, 128, w);
    case Type::kPTQ1_0: return ptq1_0(block, w);
    case Type::kTQ1_0: return tq1_0(block, w);
    case Type::kTQ2_0: return tq2_0(block, w);
    default: fail("the reference cannot decode {}", gguf::info(type).name);
  }
  // clang-format on
}

}  // namespace

void dequantize_row(const gguf::Tensor& tensor, size_t row, Vector& weights) {
  if (row >= tensor.rows()) fail("{} has no row {}", tensor.name, row);
  const gguf::TypeInfo& type = gguf::info(tensor.type);
  weights.resize(tensor.columns());
  const uint8_t* block = tensor.row(row);
  for (size_t first = 0; first < weights.size(); first += type.block_weights, block += type.block_bytes) {
    decode_block(tensor.type, block, &weights[first]);
  }
}

Vector decode_tensor(const gguf::Tensor& tensor) {
  Vector all;
  Vector row;
  for (size_t i = 0; i < tensor.rows(); ++i) {
    dequantize_row(tensor, i, row);
    all.insert(all.end(), row.begin(), row.end());
  }
  return all;
}

}  // namespace shohin::reference
