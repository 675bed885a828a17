#pragma once

#include "results/run.h"

namespace shohin::results {

using Rows = std::vector<std::vector<std::string>>;

// What was tested, and against what, as pairs of a label and a text.
Rows subject_rows(const Run& run);
// The rows that failed come first, and then the inconclusive ones.
std::vector<const Check*> worst_first(const Run& run);
// The model of a row in a gate, which may check one model and time another. Empty for other commands.
std::string model_of(const Run& run, const Check& check);
// For a row that did not pass: its first few prompts with both sides' answers, as pairs of a label and a text.
Rows differing_answers(const Check& check);

// The subject, one table of checks, the verdict, and what a pass has established.
std::string format_run(const Run& run);
std::string format_run_list(std::span<const Run> runs);
std::string format_conditions(const Conditions& conditions);

}  // namespace shohin::results
