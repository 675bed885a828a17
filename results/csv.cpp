#include "results/csv.h"

#include "results/words.h"

namespace shohin::results {

std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view kNoBreak = "\xc2\xa0";
  std::string plain;
  for (size_t at = 0; (at = text.find(kNoBreak)) != std::string_view::npos; text.remove_prefix(at + kNoBreak.size()))
    plain.append(text.substr(0, at)).push_back(' ');
  return plain.append(text);
}

std::vector<std::string> take_csv_row(std::string_view& text, char separator) {
  std::vector<std::string> cells(1);
  size_t at = 0;
  bool has_text = false;  // Once a cell has text, its quotes are literal characters.
  const auto opens_quote = [&] {
    has_text = has_text || !trimmed(cells.back()).empty();
    return !has_text;
  };
  for (bool quoted = false; at < text.size() || quoted; ++at) {
    if (at == text.size() || (quoted && cells.back().size() > kMaxCellBytes))
      refuse("a quote is not closed within {} bytes", kMaxCellBytes);
    const char c = text[at];
    if (quoted && text.substr(at).starts_with("\"\"")) {
      cells.back() += text[at++];
    } else if (c == '"' && (quoted || opens_quote())) {
      quoted = !quoted;
    } else if (!quoted && (c == '\n' || c == '\r')) {
      break;
    } else if (!quoted && c == separator) {
      if (cells.size() == kMaxColumns) refuse("the row has more than the limit of {} cells", kMaxColumns);
      cells.emplace_back();
      has_text = false;
    } else {
      cells.back() += c;
    }
  }
  text.remove_prefix(std::min(text.size(), at + (text.substr(at).starts_with("\r\n") ? 2 : 1)));
  for (std::string& cell : cells) cell = with_plain_spaces(trimmed(cell));
  return cells;
}

std::vector<std::string> split_header(std::string line, char separator) {
  std::erase(line, '"');
  std::string_view rest = line;
  return take_csv_row(rest, separator);
}

}  // namespace shohin::results
