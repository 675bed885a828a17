#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shohin {

// Lowers ASCII letters and leaves every other byte.
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
// Windows editors put one in front of UTF-8.
std::string_view without_byte_order_mark(std::string_view text);
// Splits at any of the separators. Pieces are trimmed, and empty ones are left out.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
// Decimal digits and nothing else.
std::optional<uint64_t> parse_unsigned(std::string_view text);

}  // namespace shohin
