#include "results/import/records.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "results/csv.h"
#include "results/words.h"

namespace shohin::results {
namespace {

constexpr size_t kMaxObjectDepth = 16;
// A row or a cell takes a hundred times its bytes in memory, so they are counted as they are read.
constexpr size_t kMaxRows = 100'000;

void require_few_rows(size_t rows, size_t line) {
  if (rows > kMaxRows) refuse("line {}: it has more than the limit of {} rows; split the file", line, kMaxRows);
}

size_t lines_in(std::string_view text) {
  size_t count = 0;
  for (size_t i = 0; i < text.size(); ++i)
    count += text[i] == '\n' || (text[i] == '\r' && !text.substr(i + 1).starts_with('\n')) ? 1U : 0U;
  return count;
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

std::vector<std::string> take_row(std::string_view& text, char separator, size_t line) {
  try {
    return take_csv_row(text, separator);
  } catch (const std::runtime_error& error) {
    refuse("line {}: {}", line, error.what());
  }
}

struct Header {
  char separator = 0;
  std::vector<std::string> keys;
};

std::optional<Header> header_in(std::string_view line, const TableKind& kind) {
  if (line.size() > kMaxCellBytes) return std::nullopt;
  for (const char separator : {',', ';', '\t', '|'}) {
    Header header{separator, split_header(std::string(line), separator)};
    for (std::string& key : header.keys) key = kind.key(key);
    if (kind.is_header(header.keys)) return header;
  }
  return std::nullopt;
}

Record record_of(const Header& header, const std::vector<std::string>& cells, size_t line) {
  Record record{line};
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].find_first_not_of("-:") == std::string::npos) continue;
    if (i >= header.keys.size())
      refuse("line {}: the row has more cells than the header; put quotes around a '{}' in a cell", line,
             header.separator);
    if (cells[i].size() > kMaxCellBytes)
      refuse("line {}: a cell has more than the limit of {} bytes", line, kMaxCellBytes);
    if (!header.keys[i].empty() && !record.cells.emplace(header.keys[i], cells[i]).second) {
      refuse("line {}: two columns give the {}", line, header.keys[i]);
    }
  }
  return record;
}

size_t object_length(std::string_view text, size_t line) {
  size_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); at += quoted && text[at] == '\\' ? 2U : 1U) {
    quoted ^= text[at] == '"';
    if (quoted) continue;
    if ((text[at] == '{' || text[at] == '[') && ++depth > kMaxObjectDepth)
      refuse("line {}: JSON is nested deeper than {}", line, kMaxObjectDepth);
    if ((text[at] == '}' || text[at] == ']') && --depth == 0) return at + 1;
  }
  refuse("line {}: a JSON object is cut short", line);
}

Record record_of(std::string_view object, size_t line) {
  const auto json = nlohmann::json::parse(object, nullptr, false);
  if (json.is_discarded()) refuse("line {}: the object that starts there is not valid JSON in UTF-8", line);
  Record record{.line = line, .typed_by_hand = false};
  for (const auto& item : json.items()) {
    std::string text;
    for (const auto& part : item.value()) text += (part.is_string() ? part.get<std::string>() : part.dump()) + " ";
    if (!trimmed(text).empty()) record.cells[key_of(item.key())] = with_plain_spaces(trimmed(text));
  }
  return record;
}

}  // namespace

void read_tables(std::string_view text, const TableKind& kind, const std::function<void(Record)>& row,
                 const std::function<void(std::string_view)>& other_line) {
  std::optional<Header> header;
  size_t rows = 0;
  for (size_t line = 1; !text.empty();) {
    const std::string_view before = text;
    const std::string_view first = first_line(text);
    const auto new_header = header_in(first, kind);
    if (new_header) header = new_header;
    // Markdown's rows start with their bar, and a log line between tables may hold one too.
    const bool is_row = header && !new_header && first.find(header->separator) != std::string_view::npos &&
                        !first.starts_with('#') &&
                        (header->separator != '|' || !header->keys.front().empty() || trimmed(first).starts_with('|'));
    if (is_row) {
      if (Record record = record_of(*header, take_row(text, header->separator, line), line); record.cells.size() > 1) {
        require_few_rows(++rows, line);
        row(std::move(record));
      }
    } else {
      text.remove_prefix(std::min(text.size(), first.size() + (text.substr(first.size()).starts_with("\r\n") ? 2 : 1)));
      if (!new_header) other_line(first);
    }
    line += lines_in(before.substr(0, before.size() - text.size()));
  }
}

std::vector<Record> read_json_objects(std::string_view text) {
  std::vector<Record> records;
  for (size_t line = 1; !text.empty();) {
    const size_t start = std::min(text.find_first_not_of(" \t\r\n[,"), text.size());
    line += lines_in(text.substr(0, start));
    text.remove_prefix(start);
    const size_t length = text.starts_with('{') ? object_length(text, line) : first_line(text).size();
    if (text.starts_with('{')) records.push_back(record_of(text.substr(0, length), line));
    require_few_rows(records.size(), line);
    line += lines_in(text.substr(0, length));
    text.remove_prefix(length);
  }
  return records;
}

}  // namespace shohin::results
