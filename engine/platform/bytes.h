#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace shohin {

static_assert(std::endian::native == std::endian::little, "GGUF is read in place, which needs a little-endian host");

using Bytes = std::span<const uint8_t>;

constexpr size_t ceil_div(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t multiple) { return ceil_div(value, multiple) * multiple; }

template <class T>
T load_unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store_unaligned(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

template <class Container>
Bytes bytes_of(const Container& items) {
  return {reinterpret_cast<const uint8_t*>(items.data()), items.size() * sizeof(*items.data())};
}

// Formats a size in decimal units, such as "3.80 GB".
std::string format_bytes(size_t bytes);

}  // namespace shohin
