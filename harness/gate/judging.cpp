#include "harness/gate/judging.h"

#include <algorithm>
#include <cmath>

#include "results/statistics.h"
#include "results/words.h"

namespace shohin::gate {
namespace {

using results::Check;
using results::Verdict;

// The median, in the unit in which that metric is usually quoted.
std::string figure_of(const std::string& metric, const std::vector<double>& seconds) {
  const double median = results::median(seconds);
  return metric == "pp" || metric == "tg" ? results::rounded(1 / median) + " tokens/s"
                                          : results::rounded(1e3 * median) + " ms";
}

}  // namespace

Check judge_counts(std::span<const results::Sample> baseline, std::span<const results::Sample> candidate) {
  Check check{"gate.counts", Verdict::kPass, "", "", {candidate.begin(), candidate.end()}};
  std::vector<std::string> parts;
  for (const results::Sample& before : baseline) {
    const auto count = std::ranges::find(check.samples, before.metric, &results::Sample::metric);
    if (count == check.samples.end()) {
      check.verdict = Verdict::kFail;
      parts.push_back(fmt::format("the candidate gave no count of {}", before.metric));
      continue;
    }
    count->limit = before.value * (1 + kCountBudget);
    if (!count->within_limit()) check.verdict = Verdict::kFail;
    parts.push_back(fmt::format("{} {:.0f}", count->metric, count->value));
    if (count->value != before.value)
      parts.back() += fmt::format(" from {:.0f}{}", before.value, count->within_limit() ? "" : ", over the budget");
  }
  check.reason = parts.empty() ? "the baseline has no counts" : fmt::format("per token: {}", fmt::join(parts, "; "));
  if (parts.empty()) check.verdict = Verdict::kSkipped;
  return check;
}

Check judge_speed(const std::string& metric, const Series& series, bool paired, double budget) {
  Check check{"gate." + metric, Verdict::kInconclusive};
  for (const double seconds : series.baseline) check.samples.push_back({"baseline", metric, seconds, "s"});
  for (const double seconds : series.candidate) check.samples.push_back({"candidate", metric, seconds, "s"});
  if (series.baseline.empty()) {
    check.reason = fmt::format("{}; there is no baseline yet on this machine, so this run becomes it",
                               figure_of(metric, series.candidate));
    return check;
  }
  const results::Interval slowdown =
      (paired ? results::paired_slowdown : results::unpaired_slowdown)(series.baseline, series.candidate);
  check.verdict = results::judge(slowdown, budget);
  check.reason =
      fmt::format("baseline {}, candidate {}: time {:+.1f}% ({:+.1f} to {:+.1f}%), against a budget of {:.1f}%",
                  figure_of(metric, series.baseline), figure_of(metric, series.candidate), 100 * slowdown.middle,
                  100 * slowdown.low, 100 * slowdown.high, 100 * budget);
  check.coverage =
      paired ? fmt::format("{} pairs, each in random order", series.candidate.size())
             : fmt::format("{} samples against {} stored ones", series.candidate.size(), series.baseline.size());
  return check;
}

Check calibrate(const std::map<std::string, Series>& series) {
  double budget = 0.02;
  for (const auto& [metric, each] : series) {
    if (each.candidate.size() < results::kMinPairs)
      return {"gate.calibration", Verdict::kInconclusive, fmt::format("{} could not be measured", metric)};
    const results::Interval noise = results::paired_slowdown(each.baseline, each.candidate);
    budget = std::max({budget, 2 * std::abs(noise.low), 2 * std::abs(noise.high)});
  }
  Check check{"gate.calibration",
              Verdict::kPass,
              fmt::format("later gates on this machine and workload get a budget of {:.1f}%", 100 * budget),
              "",
              {{"budget", "all", budget, "share", kMaxCalibratedBudget}}};
  if (check.samples.front().within_limit()) return check;
  check.verdict = Verdict::kFail;
  check.reason = fmt::format(
      "the noise calls for a budget of {:.1f}%, and one over {:.0f}% is not used; calibrate on a quieter machine, or "
      "with a larger -p and -n",
      100 * budget, 100 * kMaxCalibratedBudget);
  return check;
}

std::optional<double> calibrated_budget(const results::Run& calibration) {
  const std::vector<double> budgets = calibration.find("gate.calibration")->values("budget");
  return !budgets.empty() && budgets.front() <= kMaxCalibratedBudget ? std::optional(budgets.front()) : std::nullopt;
}

}  // namespace shohin::gate
