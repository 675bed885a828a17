#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shohin {

// Converts ASCII letters to lower case, and leaves all other bytes unchanged.
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
// Some Windows editors put a byte order mark at the start of a UTF-8 file.
std::string_view without_byte_order_mark(std::string_view text);
// Splits at any of the separator characters. The pieces are trimmed, and empty ones are dropped.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
// Accepts only decimal digits.
std::optional<uint64_t> parse_unsigned(std::string_view text);

}  // namespace shohin
