// Numbers and dates as people type them.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <set>

#include "results/import/records.h"
#include "results/words.h"

namespace shohin::results {
namespace {

struct Numeral {
  std::string text;  // Digits, points and commas.
  std::string exponent;
  std::string_view rest;
};

bool digit_at(std::string_view text, size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; }

Numeral numeral_in(std::string_view cell) {
  Numeral numeral;
  if (cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  for (size_t length = 1; !cell.empty() && length > 0; cell.remove_prefix(length)) {
    length = digit_at(cell, 0) || ((cell[0] == '.' || cell[0] == ',') && digit_at(cell, 1)) ? 1 : 0;
    numeral.text += cell.substr(0, length);
    for (const std::string_view mark : {" ", "'", "_", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"}) {
      if (!numeral.text.empty() && cell.starts_with(mark) && digit_at(cell, mark.size()) &&
          digit_at(cell, mark.size() + 2))
        length = mark.size();
    }
  }
  if (cell.find_first_of("eE") == 0 && (digit_at(cell, 1) || (cell.find_first_of("+-") == 1 && digit_at(cell, 2)))) {
    numeral.exponent = cell.substr(0, cell.find_first_not_of("0123456789", 2));
  }
  numeral.rest = trimmed(cell.substr(numeral.exponent.size()));
  return numeral;
}

// Empty if it has no mark, or if its one mark could also group thousands.
std::optional<char> decimal_mark_of(const Numeral& numeral) {
  const std::string& text = numeral.text;
  const size_t last = text.find_last_of(".,");
  if (last == std::string::npos) return std::nullopt;
  if (text.find(text[last]) != last) return text[last] == '.' ? ',' : '.';
  const bool may_group =
      text.size() - last == 4 && last >= 1 && last <= 3 && text[0] != '0' && text.find_first_of(".,") == last;
  return may_group && numeral.exponent.empty() ? std::nullopt : std::optional(text[last]);
}

// As in 1,234,567.8, and unlike a version or a date.
bool is_well_grouped(const std::string& text, char decimal_mark) {
  const size_t fraction = std::min(text.find(decimal_mark), text.size());
  const size_t last_group = text.rfind(decimal_mark == '.' ? ',' : '.');
  return text.find(decimal_mark, fraction + 1) == std::string::npos &&
         (last_group == std::string::npos || last_group + 4 == fraction);
}

bool is_in_calendar(const std::vector<int>& numbers) {
  if (numbers.size() < 2 || numbers[0] < 1970 || numbers[0] > 2200 || numbers[1] < 1 || numbers[1] > 12) return false;
  return numbers.size() == 2 || (numbers[2] <= 31 && (std::chrono::year(numbers[0]) / numbers[1] / numbers[2]).ok());
}

struct DateParts {
  std::vector<int> numbers;
  int named_month = 0;
  bool year_first = false;
};

DateParts date_parts(const std::string& text) {
  constexpr std::array kMonths = {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"};
  DateParts parts;
  for (const std::string& word : words_of(text)) {
    const auto* month = std::ranges::find(kMonths, word.substr(0, 3));
    if (month != kMonths.end()) parts.named_month = static_cast<int>(month - kMonths.begin()) + 1;
    if (digit_at(word, 0) && parts.numbers.size() < (parts.named_month != 0 ? 2U : 3U))
      parts.numbers.push_back(std::stoi(word.substr(0, 8)));
  }
  if (!parts.numbers.empty() && parts.numbers[0] > 9999)
    parts.numbers = {parts.numbers[0] / 10000, parts.numbers[0] / 100 % 100, parts.numbers[0] % 100};
  parts.year_first = !parts.numbers.empty() && parts.numbers[0] > 31;
  return parts;
}

std::optional<bool> day_comes_first(const std::string& key, std::span<const Record> all) {
  for (const Record& record : all) {
    const DateParts parts = date_parts(record.text(key));
    if (parts.year_first || parts.numbers.size() != 3) continue;
    if (parts.numbers[0] > 12 || parts.numbers[1] > 12) return parts.numbers[0] > 12;
  }
  return std::nullopt;
}

}  // namespace

NumberReader::NumberReader(std::span<const Record> records, std::span<const std::string> keys, std::optional<char> mark)
    : mark_(mark) {
  std::set<char> seen;
  for (const Record& record : records) {
    for (const std::string& key : keys) {
      if (const auto shown = decimal_mark_of(numeral_in(record.text(key)))) seen.insert(*shown);
    }
  }
  if (!mark_ && seen.size() == 1) mark_ = *seen.begin();
}

double NumberReader::read(const Record& record, const std::string& key, std::string* rest) const {
  const std::string cell = record.text(key);
  Numeral numeral = numeral_in(cell);
  std::optional<char> mark = record.typed_by_hand ? decimal_mark_of(numeral) : '.';
  if (!mark) mark = mark_;
  if (!mark && numeral.text.find_first_of(".,") != std::string::npos) {
    refuse("line {}: '{}' could have a decimal or a thousands mark; say which is decimal with --decimal-mark",
           record.line, cell);
  }
  const bool well_formed = !numeral.text.empty() && is_well_grouped(numeral.text, mark.value_or('.'));
  std::erase(numeral.text, mark == '.' ? ',' : '.');
  std::ranges::replace(numeral.text, ',', '.');
  const double value = std::strtod((numeral.text + numeral.exponent).c_str(), nullptr);
  if (!well_formed || !std::isfinite(value) || (rest == nullptr && !numeral.rest.empty())) {
    refuse("line {}: the {} is '{}', which is not a number of 0 or more", record.line, key, cell);
  }
  if (rest != nullptr) *rest = numeral.rest;
  return require_measure(value, record.line, key);
}

double require_measure(double value, size_t line, std::string_view what) {
  constexpr double kMaxValue = 1e15;
  if (value == 0 || (value >= 1 / kMaxValue && value <= kMaxValue)) return value;
  refuse("line {}: the {} is {}, which is outside 1e-15 to 1e15", line, what, value);
}

DateReader::DateReader(std::span<const Record> records, std::string key)
    : key_(std::move(key)), day_first_(day_comes_first(key_, records)) {}

std::string DateReader::read(const Record& record) const {
  const std::string text = record.text(key_);
  if (text.empty()) return "";
  auto [numbers, month, year_first] = date_parts(text);
  if (!year_first) std::ranges::reverse(numbers);
  if (month != 0 && !numbers.empty()) numbers.insert(numbers.begin() + 1, month);
  if (!year_first && month == 0 && numbers.size() == 3 && numbers[1] != numbers[2]) {
    // Dates with dots always have the day first.
    const auto day_first = text.find('.') != std::string::npos ? true : day_first_;
    if (!day_first)
      refuse("line {}: the date '{}' could be day/month or month/day; write it as YYYY-MM-DD", record.line, text);
    if (!*day_first) std::swap(numbers[1], numbers[2]);
  }
  if (numbers.size() == 3 && numbers[0] < 100) numbers[0] += 2000;
  if (!is_in_calendar(numbers)) refuse("line {}: '{}' is not a date; write it as YYYY-MM-DD", record.line, text);
  return fmt::format("{}-{:02}{}", numbers[0], numbers[1], numbers.size() > 2 ? fmt::format("-{:02}", numbers[2]) : "");
}

}  // namespace shohin::results
