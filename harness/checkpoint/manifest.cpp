#include "harness/checkpoint/manifest.h"

#include <algorithm>

#include "harness/checkpoint/digest.h"
#include "platform/strings.h"
#include "results/csv.h"
#include "text/json.h"
#include "text/pre_tokenizer.h"

namespace shohin::checkpoint {
namespace {

constexpr size_t kHashDigits = 64;
constexpr JsonLimits kJsonLimits{.depth = 17, .values = SIZE_MAX};

enum class Field : uint8_t { kFile, kHash, kBytes, kOther };

// The fields of one entry, with their values as the manifest spells them.
using Record = std::vector<std::pair<Field, std::string>>;

Field field_headed(std::string_view heading) {
  std::string word = lowercase(heading);
  std::erase_if(word, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  if (word == "file" || word == "filename" || word == "path") return Field::kFile;
  if (word == "sha256" || word == "sha256sum" || word == "hash" || word == "checksum") return Field::kHash;
  return word == "bytes" || word == "size" || word == "sizebytes" ? Field::kBytes : Field::kOther;
}

// Parses a number of bytes, which may have a spreadsheet's thousands separators or a trailing ".00".
size_t parse_size(std::string_view text) {
  // "5.513984E+06" is exact only if it spells every digit out.
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos && mark > 2) {
    const auto whole = parse_unsigned(std::string(text.substr(0, mark)).erase(1, 1));
    const auto exponent = parse_unsigned(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
    if (whole && exponent == mark - 2 && (text[1] == '.' || text[1] == ',')) return *whole;
  }
  std::string digits;
  size_t group = 0;
  for (const std::string_view part : split(text, ",.' _\xc2\xa0\xe2\x80\xaf")) {
    const bool zero_fraction = group > 0 && part.size() < 3 && part.find_first_not_of('0') == std::string_view::npos &&
                               part.data() + part.size() == text.data() + text.size();
    if (zero_fraction) break;
    digits += group++ > 0 && part.size() != 3 ? "?" : part;
  }
  const auto size = parse_unsigned(digits);
  if (!size) fail("the size '{}' is not a whole number of bytes", text);
  return *size;
}

Entry entry_from(const Record& record) {
  Entry entry;
  for (const auto& [field, untrimmed] : record) {
    const std::string_view value = trim(untrimmed);
    if (field == Field::kFile) entry.file = value.substr(value.find_last_of("/\\") + 1);
    if (field == Field::kHash) entry.sha256 = lowercase(value.starts_with("sha256:") ? value.substr(7) : value);
    if (field == Field::kBytes && !value.empty()) entry.bytes = parse_size(value);
  }
  if (entry.file.empty()) fail("an entry has no file name");
  if (!entry.sha256.empty() && !is_hex(entry.sha256, kHashDigits)) {
    fail("'{}' is not a SHA-256 of {} hexadecimal digits", entry.sha256, kHashDigits);
  }
  return entry;
}

std::vector<Entry> parse_json_manifest(std::string_view text) {
  Json document = parse_json(text, kJsonLimits);
  if (document.is_object())
    document = document.contains("checkpoints") ? Json(document["checkpoints"]) : Json::array({document});
  std::vector<Entry> entries;
  for (const Json& object : document) {
    if (!object.is_object()) fail("entry {} is not an object with file and sha256", entries.size() + 1);
    Record record;
    for (const auto& [key, value] : object.items()) {
      if (!value.is_null())
        record.emplace_back(field_headed(key), value.is_string() ? value.get<std::string>() : value.dump());
    }
    entries.push_back(entry_from(record));
  }
  return entries;
}

// A table in Markdown may have its names and hashes in backticks.
std::string without_backticks(std::string_view line) {
  std::string plain(line);
  std::erase(plain, '`');
  return plain;
}

// True if the line contains something that looks like a hash, even a truncated one.
bool holds_hash(std::string_view line) {
  const std::vector<std::string_view> words = split(line, " \t,;:|=\"`");
  return std::any_of(words.begin(), words.end(),
                     [](auto word) { return word.size() >= 32 && is_hex(word, word.size()); });
}

class LineParser {
 public:
  std::optional<Entry> parse(std::string_view line) {
    if (trim(line).starts_with('#') || read_header(line)) return std::nullopt;
    if (!headings_.empty()) return table_row(line);
    if (const auto record = checksum_line(trim(line))) return entry_from(*record);
    // Anything else is a title or a note, unless it looks like a hash that we failed to read.
    if (holds_hash(line))
      fail("expected a SHA-256 and then a file name, or a table under a header with file and sha256");
    return std::nullopt;
  }

 private:
  // "HASH  name", "HASH *name" or "SHA256 (name) = HASH".
  static std::optional<Record> checksum_line(std::string_view line) {
    if (const size_t close = line.rfind(')'), open = line.find('(');
        line.starts_with("SHA") && open < close && close != std::string_view::npos && line.rfind('=') > close) {
      return Record{{Field::kFile, std::string(line.substr(open + 1, close - open - 1))},
                    {Field::kHash, std::string(line.substr(line.rfind('=') + 1))}};
    }
    const size_t gap = line.find_first_of(" \t");
    if (gap == std::string_view::npos || gap < 32 || !is_hex(line.substr(0, gap), gap)) return std::nullopt;
    std::string_view file = trim(line.substr(gap));
    if (file.starts_with('*')) file.remove_prefix(1);
    return Record{{Field::kFile, std::string(file)}, {Field::kHash, std::string(line.substr(0, gap))}};
  }

  bool read_header(std::string_view line) {
    for (const char separator : {',', ';', '\t', '|'}) {
      std::vector<Field> fields;
      for (const std::string& cell : results::split_header(without_backticks(line), separator))
        fields.push_back(field_headed(cell));
      const auto count = [&](Field field) { return std::ranges::count(fields, field); };
      if (count(Field::kFile) == 0 || count(Field::kHash) == 0) continue;
      if (count(Field::kFile) > 1 || count(Field::kHash) > 1 || count(Field::kBytes) > 1) {
        fail("the header has two columns for the file, the hash or the size");
      }
      headings_ = fields;
      separator_ = separator;
      return true;
    }
    return false;
  }

  std::optional<Entry> table_row(std::string_view line) const {
    const std::string plain = without_backticks(line);
    std::string_view rest = plain;
    const bool is_note_with_quote = !holds_hash(line) && std::ranges::count(line, '"') % 2 != 0;
    const std::vector<std::string> cells =
        is_note_with_quote ? results::split_header(plain, separator_) : results::take_csv_row(rest, separator_);
    Record record;
    bool names_file = false;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].find_first_not_of(" \t-:") == std::string::npos) continue;
      if (i >= headings_.size()) fail("the row has more cells than the header; put quotes around '{}'", separator_);
      record.emplace_back(headings_[i], cells[i]);
      names_file = names_file || headings_[i] == Field::kFile;
    }
    // Skip empty rows, Markdown rules, notes and totals.
    if (!holds_hash(line) && (!names_file || record.size() < 2)) return std::nullopt;
    return entry_from(record);
  }

  std::vector<Field> headings_;
  char separator_ = ',';
};

std::vector<Entry> parse_lines(std::string_view text) {
  std::vector<Entry> entries;
  LineParser parser;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      if (auto entry = parser.parse(text.substr(0, end))) entries.push_back(std::move(*entry));
    } catch (const std::runtime_error& error) {
      fail("line {}: {}", number, error.what());
    }
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return entries;
}

}  // namespace

std::vector<Entry> parse_manifest(std::string_view text, std::string_view name) {
  try {
    if (find_invalid_utf8(text) != std::string_view::npos || text.find('\0') != std::string_view::npos) {
      fail("it is not UTF-8 text; save it as UTF-8");
    }
    text = without_byte_order_mark(text);
    const bool json = trim(text).starts_with('{') || trim(text).starts_with('[');
    std::vector<Entry> entries = json ? parse_json_manifest(text) : parse_lines(text);
    if (entries.empty()) fail("it lists no file; expected sha256sum's output, JSON, or a table with file and sha256");
    return entries;
  } catch (const Error& error) {
    fail("manifest {}: {}", name, error.what());
  }
}

}  // namespace shohin::checkpoint
