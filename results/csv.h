#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shohin::results {

constexpr size_t kMaxCellBytes = 4096;
constexpr size_t kMaxColumns = 16384;

// Takes one row off the front of `text` and gives its trimmed cells. A cell that starts with a quote may hold
// separators and line breaks, and any other quote is text. Throws std::runtime_error beyond the limits above.
std::vector<std::string> take_csv_row(std::string_view& text, char separator);
// Like take_csv_row(), for a line that may be a title or a note instead of a header. Quotes are dropped, so they need
// not be paired.
std::vector<std::string> split_header(std::string line, char separator);
// Text that was copied from a web page has no-break spaces.
std::string with_plain_spaces(std::string_view text);

}  // namespace shohin::results
