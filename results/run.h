#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace shohin::results {

enum class Verdict : uint8_t { kPass, kFail, kInconclusive, kSkipped };

std::string_view name_of(Verdict verdict);
Verdict verdict_named(std::string_view name);

// One measurement. Summaries are computed from samples when they are shown.
struct Sample {
  std::string metric;
  std::string subject;  // What was measured: a sublayer, a position, a depth or a device.
  double value = 0;
  std::string unit;
  std::optional<double> limit;
  bool throttled = false;  // The machine was throttled during this measurement.

  // NaN is never within a limit.
  bool within_limit() const { return !limit || value <= *limit; }
};

// What was said in a trial that went wrong, as JSON.
struct Transcript {
  std::string subject;
  std::string text;
};

struct Check {
  std::string name;
  Verdict verdict = Verdict::kSkipped;
  std::string reason;
  std::string coverage;
  std::vector<Sample> samples;
  std::vector<Transcript> transcripts;

  std::vector<double> values(std::string_view metric) const;
};

// What could not be read is stored as kUnknown.
using Conditions = std::map<std::string, std::string>;

// Empty if it is absent or unknown.
std::string known(const Conditions& conditions, const std::string& name);
constexpr const char* kUnknown = "unknown";

struct Run {
  int64_t id = 0;
  std::string uid;      // Tells runs apart across databases.
  std::string started;  // ISO 8601, UTC.
  std::string command;
  std::string label;
  std::optional<Verdict> verdict;  // Empty if the run did not finish.
  Conditions conditions;
  std::vector<Check> checks;
  std::string unstored;  // Why the end of the run could not be stored. Empty if all of it was.

  std::string known(const std::string& name) const { return results::known(conditions, name); }
  std::string machine_name() const;
  // The verdict's name, or "unfinished" if there is none.
  std::string verdict_name() const { return std::string(verdict ? name_of(*verdict) : "unfinished"); }
  const Check* find(std::string_view check) const;
  // Returns the first check that has the worst verdict, or null if all were skipped.
  const Check* deciding_check() const;
};

// Returns the worst verdict. Skipped checks are ignored, and a run with only skipped checks is inconclusive.
Verdict overall_verdict(std::span<const Check> checks);

}  // namespace shohin::results
