#pragma once

#include "harness/record/recorder.h"
#include "harness/tools/trial.h"

namespace shohin::tools {

struct Options {
  std::string suite;  // By default `mame` for that model, and `shohin` for any other.
  std::vector<bool> thinking = {false, true};
  std::vector<bool> stream = {false, true};
  size_t max_tokens = 4096;
  size_t max_cases = 0;  // 0 means all cases.
  size_t streams = 0;    // 0 means one for another server and four for Shohin's own.
  // If not 0, each case is tried in one mode only, in a fixed random order, until the time or kSampleCases is up.
  // The first trial of each mode always runs, and a trial that has started may finish.
  size_t sample_seconds = 0;
  bool sweep = false;
  size_t baseline_run = 0;

  static constexpr size_t kSampleCases = 32;
  static constexpr size_t kPromptTokens = 2048;  // More than any built-in case needs.
};

// The sample that `check` and `gate` take. Its replies are short, so that a weak model that rambles on a slow machine
// runs into the token limit and not into the time limit.
inline Options quick_sample(size_t seconds) { return {.max_tokens = 1024, .sample_seconds = seconds}; }

std::string default_suite(const results::Conditions& conditions);

// Runs the suite, and returns the rows tools.protocol and tools.score.
std::vector<results::Check> check_tools(const Subject& subject, const Suite& suite, const Options& options,
                                        Progress& progress);
// For each case, the smallest max_tokens with which it passes while thinking.
results::Check sweep_limits(const Subject& subject, const Suite& suite, const Options& options, Progress& progress);
// Compares two tools.score checks, case by case.
results::Check compare_scores(const results::Check& baseline, const results::Check& score);

results::Run run(const SubjectOptions& subject, Options options, const RunDestination& destination, Progress& progress);

}  // namespace shohin::tools
