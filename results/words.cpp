#include "results/words.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "results/table.h"

namespace shohin::results {

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xc2\xa0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 128 && std::isalnum(c) != 0) {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::string key_of(std::string_view text) { return fmt::format("{}", fmt::join(words_of(text), "")); }

std::string first_characters(std::string_view text, size_t count) {
  size_t end = 0;
  for (; end < text.size(); ++end) {
    if (starts_utf8_character(text[end]) && count-- == 0) break;
  }
  return std::string(text.substr(0, end));
}

std::string as_markup(std::string_view text) {
  using nlohmann::json;
  const auto valid =
      json::parse(json(printable(text)).dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
  std::string escaped;
  for (const char c : valid) {
    escaped +=
        std::string_view("<>&\"'").find(c) != std::string_view::npos ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

std::string rounded(double value) {
  const int digits = std::isnormal(value) ? 3 - static_cast<int>(std::floor(std::log10(std::abs(value)))) : 0;
  return fmt::format("{:.{}f}", value, std::clamp(digits, 0, 9));
}

}  // namespace shohin::results
