#pragma once

#include "harness/gate/judging.h"
#include "harness/gate/side.h"

namespace shohin::gate {

// Times a candidate in turns with a baseline, or alone against stored samples.
class Timing {
 public:
  // Takes the first measurement of each side. That gives the counts and the conditions, and its times are dropped.
  Timing(Side& candidate, Side* baseline, Progress& progress);

  // In place of a baseline that runs.
  void compare_with(const results::Run& stored);

  const Measurement& first() const { return first_; }
  const results::Conditions& baseline_conditions() const { return baseline_first_.conditions; }
  results::Check counts_check() const { return judge_counts(baseline_first_.counts, first_.counts); }

  // Takes up to `max_pairs`. With a budget, it stops as soon as every metric can be judged against that.
  void measure(size_t max_pairs, std::optional<double> budget);
  const std::map<std::string, Series>& series() const { return series_; }
  // One for each metric.
  std::vector<results::Check> checks(double budget) const;

 private:
  void take_pair(bool baseline_first);
  void add(const std::string& metric, const Measurement& before, const Measurement& after);

  Side& candidate_;
  Side* baseline_;
  Progress& progress_;
  Measurement first_;
  Measurement baseline_first_;
  std::map<std::string, Series> series_;
  std::map<std::string, results::Check> unmeasured_;  // The rows of metrics that a side did not give.
  std::vector<bool> throttled_;                       // For each pair.
};

}  // namespace shohin::gate
