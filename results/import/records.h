#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Tables and JSON objects, found among whatever else was pasted with them.
namespace shohin::results {

struct Record {
  size_t line = 0;
  std::map<std::string, std::string> cells;  // By key_of the heading, and without the empty ones.
  bool typed_by_hand = true;                 // If false, the numbers are in JSON's syntax.

  std::string text(const std::string& key) const { return cells.contains(key) ? cells.at(key) : ""; }
};

// Gives a heading's key, and says whether a row of such keys is a table's header.
struct TableKind {
  std::function<std::string(std::string_view heading)> key;
  std::function<bool(const std::vector<std::string>& keys)> is_header;
};

// Separated by commas, semicolons, tabs or bars. Lines that are not rows go to `other_line`, in order with the rows.
void read_tables(std::string_view text, const TableKind& kind, const std::function<void(Record)>& row,
                 const std::function<void(std::string_view)>& other_line);
// The objects that start a line or follow one another. A list becomes its items with spaces between.
std::vector<Record> read_json_objects(std::string_view text);

// Reads numbers with either decimal mark. Where 1,234 could mean two things, the file's other numbers decide.
class NumberReader {
 public:
  // `mark` is '.' or ',' if the user has said which.
  NumberReader(std::span<const Record> records, std::span<const std::string> keys, std::optional<char> mark);
  // The number at the start of the cell. `rest` gets what follows it.
  double read(const Record& record, const std::string& key, std::string* rest = nullptr) const;

 private:
  std::optional<char> mark_;
};

// Rejects absurdly large or small values, so that sums and ratios of the accepted ones stay finite.
double require_measure(double value, size_t line, std::string_view what);

// Reads one column's dates. Where 3/4/2026 could mean two things, the first date that shows the order decides.
class DateReader {
 public:
  DateReader(std::span<const Record> records, std::string key);
  // As YYYY-MM-DD, or YYYY-MM if it has no day.
  std::string read(const Record& record) const;

 private:
  std::string key_;
  std::optional<bool> day_first_;
};

}  // namespace shohin::results
