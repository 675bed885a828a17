#pragma once

#include <CLI/App.hpp>

// Help text, examples and suggestions for mistyped command lines.
namespace shohin::cli {

// Sorts the commands into groups, and ends each one's help with examples.
void add_help(CLI::App& program);

// Returns advice for a command line that failed to parse, such as the nearest valid flag.
std::string advice_after_refusal(const CLI::App& program);

}  // namespace shohin::cli
