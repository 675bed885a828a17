#pragma once

#include "results/run.h"

// Runs in the formats of other tools.
namespace shohin::results {

// One row for each sample, and one for a check that has none. No cell can become a formula in a spreadsheet.
std::string csv_heading();
std::string csv_rows(const Run& run);

// An inconclusive check is a failure or a skip there, as the caller treats it.
std::string to_junit(const Run& run, bool inconclusive_fails);
std::string to_markdown(const Run& run);
// JUnit and Markdown reports for a command that failed before it produced a run.
std::string error_to_junit(std::string_view command, std::string_view cause);
std::string error_to_markdown(std::string_view command, std::string_view cause);

}  // namespace shohin::results
