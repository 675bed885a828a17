// The definition of each weight type, written for clarity and independently of the engine's decoders. In each function,
// w is the block's weights and d is its FP16 scale.
#include "reference/weights.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace shohin::reference {
namespace {

using gguf::Type;

// Returns `count` bits of `value`, starting at bit `first`.
constexpr int bit_field(uint32_t value, size_t first, size_t count) {
  return static_cast<int>((value >> first) & ((1U << count) - 1));
}

uint32_t u16(const uint8_t* at) { return uint32_t{at[0]} | (uint32_t{at[1]} << 8); }
uint32_t u32(const uint8_t* at) { return u16(at) | (u16(at + 2) << 16); }

// FP16 has a sign bit, 5 exponent bits and 10 fraction bits: value = sign * (1 + fraction / 1024) * 2^(exponent - 15).
double fp16_at(const uint8_t* at) {
  const int exponent = bit_field(u16(at), 10, 5);
  const int fraction = bit_field(u16(at), 0, 10);
  const double sign = bit_field(u16(at), 15, 1) != 0 ? -1 : 1;
  if (exponent == 31) return fraction == 0 ? sign * HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  if (exponent == 0) return sign * fraction * 0x1p-24;
  return sign * (1024 + fraction) * (1U << exponent) * 0x1p-25;
}

// A byte holds up to five base-3 digits as the fraction byte / 256. Digit n is floor(3 * frac(3^n * byte / 256)).
int base3_digit(uint8_t byte, size_t n) {
  constexpr std::array<int, 5> kPowers = {1, 3, 9, 27, 81};
  return (((byte * kPowers[n]) % 256) * 3) / 256;
}

// Decodes bytes * digits ternary weights: w[j] = (digit - 1) * d, with digit number j / bytes of byte j % bytes.
void base3_run(const uint8_t* qs, size_t bytes, size_t digits, double d, double* w) {
  for (size_t n = 0; n < digits; ++n) {
    for (size_t i = 0; i < bytes; ++i) w[n * bytes + i] = (base3_digit(qs[i], n) - 1) * d;
  }
}

// Q1_0: d, then 128 sign bits, lowest bit first. A set bit is +d and a clear bit is -d.
void q1_0(const uint8_t* block, double* w) {
  const std::array<double, 2> levels = {-fp16_at(block), fp16_at(block)};
  for (size_t byte = 0; byte < 16; ++byte) {
    for (size_t bit = 0; bit < 8; ++bit)
      w[8 * byte + bit] = levels[static_cast<size_t>(bit_field(block[2 + byte], bit, 1))];
  }
}

// Q2_0 and PQ2_0: d, then 2-bit codes, lowest bits first. w = (code - 1) * d.
void q2_0(const uint8_t* block, size_t count, double* w) {
  const double d = fp16_at(block);
  const std::array<double, 4> levels = {-d, 0 * d, d, 2 * d};
  for (size_t byte = 0; byte < count / 4; ++byte) {
    for (size_t i = 0; i < 4; ++i) w[4 * byte + i] = levels[static_cast<size_t>(bit_field(block[2 + byte], 2 * i, 2))];
  }
}

// PTQ1_0: 128 ternary weights in runs of 80, 40 and 8, then d.
void ptq1_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 26);
  base3_run(block, 16, 5, d, w);
  base3_run(block + 16, 8, 5, d, w + 80);
  base3_run(block + 24, 2, 4, d, w + 120);
}

// TQ1_0: 256 ternary weights in runs of 160, 80 and 16, then d.
void tq1_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 52);
  base3_run(block, 32, 5, d, w);
  base3_run(block + 32, 16, 5, d, w + 160);
  base3_run(block + 48, 4, 4, d, w + 240);
}

// TQ2_0: 256 2-bit codes, then d. w = (code - 1) * d. The four codes of a byte are 32 weights apart.
void tq2_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 64);
  for (size_t j = 0; j < 256; ++j) w[j] = (bit_field(block[32 * (j / 128) + j % 32], 2 * (j % 128 / 32), 2) - 1) * d;
}

// Q8_0: d, then 32 signed bytes q. w = d * q.
void q8_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  for (size_t j = 0; j < 32; ++j) w[j] = d * static_cast<int8_t>(block[2 + j]);
}

// Of 32 4-bit codes, the first 16 are the low nibbles of the 16 bytes, and the last 16 are the high nibbles.
int nibble(const uint8_t* qs, size_t j) { return bit_field(qs[j % 16], 4 * (j / 16), 4); }

// Q4_0: d, then 32 nibbles q. w = d * (q - 8).
void q4_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  for (size_t j = 0; j < 32; ++j) w[j] = d * (nibble(block + 2, j) - 8);
}

// Q4_1: d, an FP16 minimum m, then 32 nibbles q. w = d * q + m.
void q4_1(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  const double m = fp16_at(block + 2);
  for (size_t j = 0; j < 32; ++j) w[j] = d * nibble(block + 4, j) + m;
}

// Q5_0: d, the fifth bits of 32 codes q, then their low nibbles. w = d * (q - 16).
void q5_0(const uint8_t* block, double* w) {
  const double d = fp16_at(block);
  const uint32_t qh = u32(block + 2);
  for (size_t j = 0; j < 32; ++j) w[j] = d * (nibble(block + 6, j) + 16 * bit_field(qh, j, 1) - 16);
}

// Q4_K, or Q5_K if `qh` gives fifth bits: d, an FP16 dmin, then a 6-bit scale and minimum for each of 8 sub-blocks of
// 32 weights, packed in 12 bytes. w = d * scale * q - dmin * minimum.
void k_quant(const uint8_t* block, const uint8_t* qh, const uint8_t* qs, double* w) {
  const uint8_t* s = block + 4;
  for (size_t b = 0; b < 8; ++b) {
    const int scale = b < 4 ? bit_field(s[b], 0, 6) : bit_field(s[b + 4], 0, 4) + 16 * bit_field(s[b - 4], 6, 2);
    const int minimum = b < 4 ? bit_field(s[b + 4], 0, 6) : bit_field(s[b + 4], 4, 4) + 16 * bit_field(s[b], 6, 2);
    const double step = fp16_at(block) * scale;
    const double block_min = fp16_at(block + 2) * minimum;
    for (size_t l = 0; l < 32; ++l) {
      const int q = bit_field(qs[32 * (b / 2) + l], 4 * (b % 2), 4) + (qh != nullptr ? 16 * bit_field(qh[l], b, 1) : 0);
      w[32 * b + l] = step * q - block_min;
    }
  }
}

// Q6_K: the low 4 bits of 256 codes q, their high 2 bits, an int8 scale per 16 weights, then d. w = d * scale * (q -
// 32).
void q6_k(const uint8_t* block, double* w) {
  const double d = fp16_at(block + 208);
  for (size_t j = 0; j < 256; ++j) {
    const size_t h = j / 128;
    const size_t g = j % 128 / 32;
    const int low = bit_field(block[64 * h + 32 * (g % 2) + j % 32], 4 * (g / 2), 4);
    const int high = bit_field(block[128 + 32 * h + j % 32], 2 * g, 2);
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
