#include "harness/tools/scores.h"

#include <fmt/format.h>

#include "harness/tools/tools.h"
#include "results/intervals.h"

namespace shohin::tools {
namespace {

using results::Verdict;

std::string share_of(std::span<const Trial> trials, Outcome outcome) {
  const auto count = static_cast<size_t>(std::ranges::count(trials, outcome, &Trial::outcome));
  const auto all = static_cast<size_t>(std::ranges::count_if(trials, &Trial::counts));
  const results::Interval share = results::share_interval(count, all);
  return fmt::format("{} of {} ({:.0f} to {:.0f}%)", count, all, 100 * share.low, 100 * share.high);
}

void record_failure(results::Check& check, const Trial& trial, const char* metric) {
  check.samples.push_back({metric, trial.name(), 1, "trials"});
  check.transcripts.push_back({trial.name(), trial.transcript});
}

std::string first_of(const std::vector<std::string>& names) {
  constexpr size_t kNamed = 5;
  return names.empty() ? "none"
                       : fmt::format("{}{}", fmt::join(std::span(names).first(std::min(kNamed, names.size())), ", "),
                                     names.size() > kNamed ? " and more" : "");
}

}  // namespace

std::string missing_trials(std::span<const Trial> trials) {
  if (const auto late = std::ranges::find(trials, Outcome::kTimedOut, &Trial::outcome); late != trials.end()) {
    return fmt::format("{} trials got no answer in time, the first being {}; allow the sample more seconds",
                       std::ranges::count(trials, Outcome::kTimedOut, &Trial::outcome), late->name());
  }
  if (const auto too_long = std::ranges::count(trials, Outcome::kTooLong, &Trial::outcome); too_long > 0)
    return fmt::format("{} trials do not fit in the context; raise it", too_long);
  const auto is_answered = [](const Trial& trial) { return trial.counts() && trial.outcome != Outcome::kStarved; };
  return std::ranges::any_of(trials, is_answered) ? "" : "no trial reached an answer; raise --max-tokens";
}

results::Check protocol_check(std::span<const Trial> trials) {
  results::Check check{"tools.protocol", Verdict::kPass, "faults in " + share_of(trials, Outcome::kProtocolFault)};
  for (const Trial& trial : trials) {
    if (trial.outcome != Outcome::kProtocolFault) continue;
    if (check.samples.empty()) check.reason += fmt::format("; {}: {}", trial.name(), trial.why);
    check.verdict = Verdict::kFail;
    record_failure(check, trial, "protocol_fault");
  }
  if (check.verdict == Verdict::kFail) return check;
  if (const std::string gap = missing_trials(trials); !gap.empty()) {
    check.verdict = Verdict::kInconclusive;
    check.reason = fmt::format("{}; {}", gap, check.reason);
  }
  return check;
}

results::Check score_check(std::span<const Trial> trials, const Suite& suite) {
  results::Check check{"tools.score", Verdict::kPass,
                       fmt::format("passed {}; wrong choices {}; starved {}", share_of(trials, Outcome::kPassed),
                                   share_of(trials, Outcome::kWrongChoice), share_of(trials, Outcome::kStarved))};
  for (const Trial& trial : trials) {
    if (trial.counts())
      check.samples.push_back({"passed", trial.name(), trial.outcome == Outcome::kPassed ? 1.0 : 0.0, "trials"});
    if (trial.outcome != Outcome::kWrongChoice && trial.outcome != Outcome::kStarved) continue;
    record_failure(check, trial, trial.outcome == Outcome::kStarved ? "starved" : "wrong_choice");
    if (!suite.exact || check.verdict == Verdict::kFail) continue;
    check.verdict = Verdict::kFail;
    check.reason += fmt::format("; {}: {}", trial.name(), trial.why);
  }
  if (suite.exact) {
    const auto wrong = std::ranges::count(check.values("passed"), 0.0);
    check.samples.push_back({"wrong_replies", "all", static_cast<double>(wrong), "trials", 0});
  }
  if (const std::string gap = missing_trials(trials); !gap.empty() && check.verdict != Verdict::kFail) {
    check.verdict = Verdict::kInconclusive;
    check.reason = fmt::format("{}; {}", gap, check.reason);
  }
  return check;
}

// The results of one case's modes are correlated, so the test counts cases and not trials.
results::Check compare_scores(const results::Check& baseline, const results::Check& score) {
  constexpr double kSignificance = 0.05;
  std::map<std::string, double> before;
  for (const results::Sample& sample : baseline.samples) {
    if (sample.metric == "passed") before[sample.subject] = sample.value;
  }
  std::map<std::string, double> changes;
  for (const results::Sample& sample : score.samples) {
    if (sample.metric != "passed" || !before.contains(sample.subject)) continue;
    changes[sample.subject.substr(0, sample.subject.rfind(" ("))] += sample.value - before[sample.subject];
  }
  results::Check check{"tools.baseline", Verdict::kInconclusive, "the two runs have no trial in common"};
  if (changes.empty()) return check;
  std::vector<std::string> lost;
  std::vector<std::string> gained;
  for (const auto& [id, change] : changes) {
    if (change != 0) (change < 0 ? lost : gained).push_back(id);
    check.samples.push_back({"change", id, change, "trials"});
  }
  const double chance = results::sign_test(lost.size(), gained.size());
  check.verdict = chance < kSignificance ? Verdict::kFail : Verdict::kPass;
  check.reason = fmt::format("of {} cases {} got worse and {} better; p = {:.2g} by the sign test", changes.size(),
                             lost.size(), gained.size(), chance);
  // The test cannot reach significance with fewer than five losses, however few the cases are.
  constexpr size_t kCasesPerToleratedLoss = 10;
  if (check.verdict == Verdict::kPass && lost.size() > gained.size() + changes.size() / kCasesPerToleratedLoss) {
    check.verdict = Verdict::kInconclusive;
    check.reason += ", but over a tenth of the cases were lost; try more cases";
  }
  check.coverage = fmt::format("worse: {}; better: {}", first_of(lost), first_of(gained));
  return check;
}

}  // namespace shohin::tools
