#include "results/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "results/words.h"

namespace shohin::results {
namespace {

size_t characters_in(std::string_view text) {
  return static_cast<size_t>(std::count_if(text.begin(), text.end(), starts_utf8_character));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    // U+0080 to U+009F are control characters too. In UTF-8 they are 0xc2 followed by a byte of the form 100xxxxx.
    constexpr int kTopThreeBits = 0xe0;
    if (byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & kTopThreeBits) == 0x80) {
      shown += fmt::format("\\u{:04x}", static_cast<uint8_t>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters_in(printable(row[i])));
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line.append(cell).append(widths[i] + 2 - characters_in(cell), ' ');
    }
    table.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return table;
}

}  // namespace shohin::results
