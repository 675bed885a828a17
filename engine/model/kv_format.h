#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "platform/bytes.h"

// How attention's keys and values are stored. A row is one head at one position.
namespace shohin {

// Each stands for its bits a value.
enum class KvType : uint8_t { kQ4 = 4, kQ8 = 8, kF16 = 16, kF32 = 32 };

constexpr size_t bits_of(KvType type) { return static_cast<size_t>(type); }
constexpr bool is_quantized(KvType type) { return bits_of(type) < 16; }

// A quantized row is its codes and then a half for each group, padded to whole words. A value is scale * code in Q8.
// In Q4 it is scale * (code - 8), and byte i of a group has value i in its low bits and value i + 16 in its high ones.
constexpr size_t kKvGroup = 32;
constexpr size_t kv_row_bytes(KvType type, size_t values) {
  return values * bits_of(type) / 8 + (is_quantized(type) ? round_up(2 * values / kKvGroup, 4) : 0);
}

void quantize_kv_row(KvType type, std::span<const float> values, uint8_t* row);

// As llama.cpp spells them.
std::string_view name_of(KvType type);

}  // namespace shohin
