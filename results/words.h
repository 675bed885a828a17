#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>  // Has fmt::join, from version 11 on.

#include <stdexcept>
#include <string>
#include <vector>

namespace shohin::results {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

// Removes white space from both ends, including no-break spaces.
std::string_view trimmed(std::string_view text);
// The runs of ASCII letters and digits, in lower case.
std::vector<std::string> words_of(std::string_view text);
// Joins words_of(text), which gives a canonical key for a heading or a name.
std::string key_of(std::string_view text);
// False for a continuation byte, which has the form 10xxxxxx.
constexpr bool starts_utf8_character(char byte) {
  constexpr int kTopTwoBits = 0xc0;
  constexpr int kContinuation = 0x80;
  return (byte & kTopTwoBits) != kContinuation;
}

// Returns the first `count` characters of a UTF-8 text.
std::string first_characters(std::string_view text, size_t count);
// Escapes text for HTML and XML. Characters that they cannot hold are spelt out.
std::string as_markup(std::string_view text);
// Formats a number with at least four significant digits and no exponent.
std::string rounded(double value);

}  // namespace shohin::results
