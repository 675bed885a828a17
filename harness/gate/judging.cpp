#include "harness/gate/judging.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace shohin::gate {

using results::Check;
using results::Verdict;

Check judge_counts(std::span<const results::Sample> baseline, std::span<const results::Sample> candidate) {
  Check check{"gate.counts", Verdict::kPass};
  std::vector<std::string> parts;
  for (results::Sample count : candidate) {
    const auto before = std::ranges::find(baseline, count.metric, &results::Sample::metric);
    if (before != baseline.end()) {
      count.limit = before->value * (1 + kCountBudget);
      parts.push_back(fmt::format(
          "{} {:.0f}{}", count.metric, count.value,
          count.value == before->value
              ? ""
              : fmt::format(" from {:.0f}{}", before->value, count.within_limit() ? "" : ", over the budget")));
    }
    if (!count.within_limit()) check.verdict = Verdict::kFail;
    check.samples.push_back(std::move(count));
  }
  check.reason =
      parts.empty() ? "there are no counts of a baseline" : fmt::format("a token: {}", fmt::join(parts, "; "));
  if (parts.empty()) check.verdict = Verdict::kSkipped;
  return check;
}

Check judge_speed(const std::string& metric, const Series& series, bool paired, double budget) {
  Check check{"gate." + metric, Verdict::kInconclusive,
              "there is no baseline yet on this machine; this run becomes it"};
  for (const double seconds : series.baseline) check.samples.push_back({"baseline", metric, seconds, "s"});
  for (const double seconds : series.candidate) check.samples.push_back({"candidate", metric, seconds, "s"});
  if (series.baseline.empty()) return check;
  const results::Interval slowdown =
      (paired ? results::paired_slowdown : results::unpaired_slowdown)(series.baseline, series.candidate);
  check.verdict = results::judge(slowdown, budget);
  check.reason = fmt::format("takes {:+.1f}% ({:+.1f} to {:+.1f}%), against a budget of {:.1f}%", 100 * slowdown.middle,
                             100 * slowdown.low, 100 * slowdown.high, 100 * budget);
  check.coverage =
      paired ? fmt::format("{} pairs, each in random order", series.candidate.size())
             : fmt::format("{} samples against {} stored ones", series.candidate.size(), series.baseline.size());
  return check;
}

Check calibrate(const std::map<std::string, Series>& series) {
  double budget = 0.02;
  for (const auto& [metric, each] : series) {
    const results::Interval noise = results::paired_slowdown(each.baseline, each.candidate);
    budget = std::max({budget, 2 * std::abs(noise.low), 2 * std::abs(noise.high)});
  }
  return {"gate.calibration",
          Verdict::kPass,
          fmt::format("later gates on this machine and workload get a budget of {:.1f}%", 100 * budget),
          "",
          {{"budget", "all", budget, "share"}}};
}

}  // namespace shohin::gate
