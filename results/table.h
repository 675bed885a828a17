#pragma once

#include <string>
#include <vector>

namespace shohin::results {

// Spells control characters out, so that text from a file or a user cannot drive the terminal or fake a line.
std::string printable(std::string_view text);

// Aligned columns of printable text.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace shohin::results
