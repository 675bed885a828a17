#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "platform/bytes.h"

// The formats of the KV cache. A row is the key or the value of one head at one position.
namespace shohin {

// Each enumerator's value is its number of bits per element.
enum class KvType : uint8_t { kQ4 = 4, kQ8 = 8, kF16 = 16, kF32 = 32 };

constexpr size_t bits_of(KvType type) { return static_cast<size_t>(type); }
constexpr bool is_quantized(KvType type) { return bits_of(type) < 16; }

// A quantized row holds its codes and then one FP16 scale per group, padded to a multiple of four bytes. In Q8, an
// element is scale * code. In Q4 it is scale * (code - 8), and byte i of a group holds element i in its low nibble and
// element i + 16 in its high nibble.
constexpr size_t kKvGroup = 32;
constexpr size_t kv_row_bytes(KvType type, size_t values) {
  return values * bits_of(type) / 8 + (is_quantized(type) ? round_up(2 * values / kKvGroup, 4) : 0);
}

void quantize_kv_row(KvType type, std::span<const float> values, uint8_t* row);

// Returns the name that llama.cpp uses.
std::string_view name_of(KvType type);

}  // namespace shohin
