#include "harness/gate/timing.h"

#include <random>

namespace shohin::gate {
namespace {

using results::Verdict;

// Without a baseline there is no verdict on the candidate, so its failure is a plain error.
Measurement measure_baseline(Side& baseline) {
  try {
    return baseline.measure();
  } catch (const SideFailed& error) {
    fail("the baseline failed: {}", error.what());
  }
}

}  // namespace

Timing::Timing(Side& candidate, Side* baseline, Progress& progress)
    : candidate_(candidate), baseline_(baseline), progress_(progress) {
  progress.say("gate: warming up");
  if (baseline != nullptr) baseline_first_ = measure_baseline(*baseline);
  first_ = candidate.measure();
  for (const std::string& metric : candidate.metrics()) series_[metric];
}

void Timing::compare_with(const results::Run& stored) {
  baseline_first_.conditions = stored.conditions;
  if (const results::Check* counts = stored.find("gate.counts")) baseline_first_.counts = counts->samples;
  for (auto& [metric, series] : series_) {
    if (const results::Check* check = stored.find("gate." + metric)) series.baseline = check->values("candidate");
  }
}

void Timing::add(const std::string& metric, const Measurement& before, const Measurement& after) {
  Series& series = series_[metric];
  const bool has_before = baseline_ != nullptr ? before.seconds.contains(metric) : !series.baseline.empty();
  // A reply of a few tokens says little about decoding, however quick they were.
  const bool stopped_early = metric == "tpot" && 2 * after.output_tokens < before.output_tokens;
  const bool has_after = after.seconds.contains(metric) && !stopped_early;
  if (!has_after || (baseline_ != nullptr && !has_before)) {
    const std::string why = metric != "tpot"
                                ? "gave no such time"
                                : fmt::format("stopped after {} of the tokens asked for, or sent them in one chunk",
                                              (has_after ? before : after).output_tokens);
    unmeasured_[metric] = {"gate." + metric, has_before ? Verdict::kFail : Verdict::kInconclusive,
                           fmt::format("not measured: the {} {}", has_after ? "baseline" : "candidate", why)};
    return;
  }
  series.candidate.push_back(after.seconds.at(metric));
  if (baseline_ != nullptr) series.baseline.push_back(before.seconds.at(metric));
}

void Timing::take_pair(bool baseline_first) {
  Measurement before = baseline_ != nullptr && baseline_first ? measure_baseline(*baseline_) : Measurement();
  const Measurement after = candidate_.measure();
  if (baseline_ != nullptr && !baseline_first) before = measure_baseline(*baseline_);
  for (const auto& [metric, series] : series_) {
    if (!unmeasured_.contains(metric)) add(metric, before, after);
  }
  throttled_.push_back(before.throttled || after.throttled);
}

void Timing::measure(size_t max_pairs, std::optional<double> budget) {
  const auto is_settled = [](const results::Check& check) {
    return check.verdict != Verdict::kInconclusive || check.samples.empty();
  };
  std::random_device random;
  for (size_t pairs = 1; pairs <= max_pairs && unmeasured_.size() < series_.size(); ++pairs) {
    progress_.tick(fmt::format("gate: measurement {} of up to {}", pairs, max_pairs));
    take_pair(random() % 2 == 0);
    if (!budget || pairs < results::kMinPairs || pairs % results::kPairsPerLook != 0) continue;
    const std::vector<results::Check> rows = checks(*budget);
    if (results::overall_verdict(rows) == Verdict::kFail || std::ranges::all_of(rows, is_settled)) return;
  }
}

std::vector<results::Check> Timing::checks(double budget) const {
  std::vector<results::Check> rows;
  for (const auto& [metric, series] : series_) {
    if (unmeasured_.contains(metric)) {
      rows.push_back(unmeasured_.at(metric));
      continue;
    }
    results::Check& check = rows.emplace_back(judge_speed(metric, series, baseline_ != nullptr, budget));
    for (size_t i = 0; i < check.samples.size(); ++i) {
      const bool is_baseline = i < series.baseline.size();
      if (baseline_ != nullptr || !is_baseline)
        check.samples[i].throttled = throttled_[is_baseline ? i : i - series.baseline.size()];
    }
  }
  return rows;
}

}  // namespace shohin::gate
