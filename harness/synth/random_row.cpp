#include "harness/synth/random_row.h"

#include <algorithm>
#include <array>

#include "platform/bytes.h"
#include "platform/fp16.h"

namespace shohin::synth {
namespace {

using gguf::Type;

void random_bytes(Random& random, uint8_t* to, size_t count) {
  for (size_t done = 0; done < count; done += 8) {
    const uint64_t bits = random.next();
    std::memcpy(to + done, &bits, std::min<size_t>(8, count - done));
  }
}

// 2-bit codes of a ternary checkpoint: code 3 becomes 1, so half of the weights are zero.
void ternary_codes(Random& random, uint8_t* to, size_t count) {
  constexpr uint64_t kLowBitOfEachCode = 0x5555555555555555;
  for (size_t done = 0; done < count; done += 8) {
    const uint64_t bits = random.next();
    store_unaligned(to + done, bits & ~((bits & kLowBitOfEachCode) << 1));
  }
}

// Writes `full` bytes of five base-3 digits each, followed by `short_ones` bytes of four digits.
void base3_bytes(Random& random, uint8_t* to, size_t full, size_t short_ones) {
  random_bytes(random, to, full + short_ones);
  for (size_t i = 0; i < full + short_ones; ++i) {
    const int value = i < full ? to[i] * 243 / 256 : to[i] * 81 / 256 * 3;
    to[i] = static_cast<uint8_t>((256 * value + 242) / 243);
  }
}

// Scales are clamped to normal FP16 values, however small the weights are.
void put_scale(uint8_t* to, float value) {
  const float size = std::max(std::abs(value), 0x1p-14F);
  store_unaligned(to, float_to_fp16(value < 0 ? -size : size));
}

// Writes sub-block scales from 4 to 7, each with an equal minimum. A dmin of half the code range then centres the
// weights on zero.
void k_quant_header(Random& random, uint8_t* block, float scale, float middle) {
  put_scale(block, scale);
  put_scale(block + 2, fp16_to_float(load_unaligned<uint16_t>(block)) * middle);
  for (size_t i = 0; i < 4; ++i) {
    block[4 + i] = block[8 + i] = static_cast<uint8_t>(4 + random.below(4));
    block[12 + i] = static_cast<uint8_t>(17 * (4 + random.below(4)));
  }
}

// Each divisor is the root mean square of the type's codes. A random sign centres codes whose mean is not 0.
void write_block(Type type, float rms, Random& random, uint8_t* block) {
  const size_t bytes = gguf::info(type).block_bytes;
  switch (type) {
    case Type::kQ2_0:
    case Type::kQ2_0_G128:
    case Type::kPQ2_0:
      ternary_codes(random, block + 2, bytes - 2);
      return put_scale(block, rms / 0.707F);
    case Type::kTQ2_0:
      ternary_codes(random, block, bytes - 2);
      return put_scale(block + bytes - 2, rms / 0.707F);
    case Type::kPTQ1_0:
    case Type::kTQ1_0:
      base3_bytes(random, block, (bytes - 2) / 13 * 12, (bytes - 2) / 13);
      return put_scale(block + bytes - 2, rms / 0.816F);
    default:
      random_bytes(random, block, bytes);
  }
  switch (type) {
    case Type::kQ8_0:
      return put_scale(block, random.sign() * rms / 74);
    case Type::kQ4_0:
      return put_scale(block, random.sign() * rms / 4.64F);
    case Type::kQ5_0:
      return put_scale(block, random.sign() * rms / 9.25F);
    case Type::kQ4_1:
      put_scale(block + 2, -7.5F * rms / 4.61F);
      return put_scale(block, rms / 4.61F);
    case Type::kQ4_K:
      return k_quant_header(random, block, rms / (4.61F * 5.6F), 7.5F);
    case Type::kQ5_K:
      return k_quant_header(random, block, rms / (9.23F * 5.6F), 15.5F);
    case Type::kQ6_K:
      for (size_t i = 192; i < 208; ++i) block[i] = static_cast<uint8_t>(block[i] % 9 - 4);
      return put_scale(block + 208, rms / (18.5F * 2.58F));
    default:
      return put_scale(block, rms);
  }
}

void write_float(Type type, float value, uint8_t* to) {
  if (type == Type::kF32) return store_unaligned(to, value);
  if (type == Type::kF16) return store_unaligned(to, float_to_fp16(value));
  store_unaligned(to, static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16));
}

}  // namespace

void write_random_row(Type type, size_t columns, float rms, Random& random, uint8_t* row) {
  const gguf::TypeInfo& block = gguf::info(type);
  for (size_t done = 0; done < columns; done += block.block_weights, row += block.block_bytes) {
    if (block.block_weights == 1) {
      write_float(type, rms * random.bell(), row);
    } else {
      write_block(type, rms * random.between(0.75F, 1.25F), random, row);
    }
  }
}

}  // namespace shohin::synth
