#include "harness/gate/gate.h"

#include <fmt/format.h>

#include <random>

#include "harness/gate/judging.h"
#include "harness/synth/generate.h"
#include "platform/machine.h"
#include "platform/strings.h"
#include "platform/temporary_folder.h"

namespace shohin::gate {
namespace {

using results::Check;
using results::Verdict;

// A smaller model may sit in the last-level cache, where its speed says little of a real one's.
constexpr size_t kMinModelBytes = 200'000'000;
// For a stored baseline and for calibrating, which no later look can refine.
constexpr size_t kLastingSamples = 20;

class Gate {
 public:
  Gate(const Options& options, const RunDestination& destination, Progress& progress)
      : options_(options), destination_(destination), progress_(progress), workload_(options.workload) {
    const std::string candidate = options.candidate.empty() ? machine::own_program() : options.candidate;
    const std::string baseline = options.calibrate ? candidate : options.baseline;
    if (!baseline.empty() && is_url(baseline) != is_url(candidate))
      fail("the baseline and the candidate must be two programs or two URLs");
    workload_.endpoint.model = workload_.exact_model = workload_.timed_model = options.model;
    if (options.model.empty() && !is_url(candidate)) {
      workload_.exact_model = "mame";
      workload_.timed_model = folder_ / "synthetic-4b.gguf";
      synth::write_file(synth::make_blueprint({.shape = synth::shape_named("4b")}), workload_.timed_model,
                        machine::usable_cores(), progress);
    }
    candidate_ = open_side(candidate, workload_, progress);
    if (!baseline.empty()) baseline_ = open_side(baseline, workload_, progress);
    names_ = {{"gate.baseline", baseline.empty() ? "history" : baseline}, {"gate.candidate", candidate}};
  }

  results::Run run() {
    progress_.say("gate: exact checks");
    const std::vector<Check> exact = options_.calibrate ? std::vector<Check>() : candidate_->exact_checks();
    const bool wrong = results::overall_verdict(exact) == Verdict::kFail;
    if (!wrong) warm_up();
    Recorder recorder(destination_, conditions(), progress_);
    for (const Check& check : exact) recorder.record(check);
    if (wrong) {
      recorder.record({"gate.speed", Verdict::kSkipped, "a wrong engine has no speed"});
      return recorder.finish();
    }
    if (!options_.calibrate) recorder.record(excused(judge_counts(old_counts_, first_.counts)));
    const auto bytes = parse_unsigned(results::known(first_.conditions, "model.bytes"));
    if (bytes.value_or(kMinModelBytes) < kMinModelBytes && !options_.allows_small_model) {
      recorder.record({"gate.speed", Verdict::kInconclusive,
                       fmt::format("the model has {}, which may fit in the cache; time one of {} or more",
                                   format_bytes(*bytes), format_bytes(kMinModelBytes))});
      return recorder.finish();
    }
    measure();
    for (Check& check : options_.calibrate ? std::vector{calibrate(series_)} : speed_checks())
      recorder.record(excused(std::move(check)));
    return recorder.finish();
  }

 private:
  bool becomes_baseline() const {
    return !baseline_ && !first_.seconds.empty() && (history_.empty() || !options_.accept.empty());
  }

  // What has to be the same for a stored run to speak for this one.
  results::Conditions history_key(const char* role) const {
    const auto seen = [this](const char* name) { return results::known(first_.conditions, name); };
    const std::string workload = fmt::format(
        "{} {} -p {} -n {} {}", seen("server.url").empty() ? seen("model.sha256") : seen("server.url"),
        seen("server.model"), workload_.prompt_tokens, workload_.output_tokens, fmt::join(workload_.engine_flags, " "));
    return {{"machine.id", seen("machine.id").empty() ? results::kUnknown : seen("machine.id")},
            {"gate.workload", workload},
            {"gate.role", role}};
  }

  results::Conditions conditions() const {
    results::Conditions all = history_key(options_.calibrate   ? "calibration"
                                          : becomes_baseline() ? "baseline"
                                                               : "trial");
    all.insert(names_.begin(), names_.end());
    all.insert(first_.conditions.begin(), first_.conditions.end());
    if (!options_.accept.empty()) all["gate.accepted"] = options_.accept;
    return all;
  }

  // The latest such run that has this check and did not fail.
  std::optional<results::Run> stored(const char* role, const std::string& check) const {
    results::Store store(destination_.path());
    const std::vector<int64_t> ids = store.find("gate", history_key(role), 100);
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      if (results::Run run = store.load(*id);
          run.verdict && run.verdict != Verdict::kFail && run.find(check) != nullptr)
        return run;
    }
    return std::nullopt;
  }

  // These first measurements give the counts and the conditions, and their times are dropped.
  void warm_up() {
    progress_.say("gate: warming up");
    first_ = candidate_->measure();
    if (first_.seconds.empty()) fail("there is nothing to time: -p and -n are both 0");
    if (baseline_) {
      const Measurement old = baseline_->measure();
      old_counts_ = old.counts;
      names_["gate.baseline_commit"] = results::known(old.conditions, "shohin.commit");
      const auto calibration = stored("calibration", "gate.calibration");
      budget_ = options_.budget.value_or(calibration ? calibration->find("gate.calibration")->samples.front().value
                                                     : results::kPairedBudget);
    } else if (const auto anchor = stored("baseline", "gate." + first_.seconds.begin()->first)) {
      names_["gate.baseline"] = "run " + anchor->uid;
      for (const Check& check : anchor->checks) {
        if (check.name == "gate.counts") old_counts_ = check.samples;
        if (const auto seconds = check.values("candidate"); !seconds.empty())
          history_[check.samples.front().subject] = seconds;
      }
      budget_ = options_.budget.value_or(results::kHistoryBudget);
    }
  }

  std::vector<Check> speed_checks() const {
    std::vector<Check> checks;
    for (const auto& [metric, series] : series_) {
      Check& check = checks.emplace_back(judge_speed(metric, series, baseline_ != nullptr, budget_));
      for (size_t i = 0; i < check.samples.size(); ++i) {
        const bool is_old = i < series.baseline.size();
        if (baseline_ || !is_old) check.samples[i].throttled = throttled_[is_old ? i : i - series.baseline.size()];
      }
    }
    return checks;
  }

  void take_pair(bool baseline_first) {
    Measurement old = baseline_ && baseline_first ? baseline_->measure() : Measurement();
    const Measurement fresh = candidate_->measure();
    if (baseline_ && !baseline_first) old = baseline_->measure();
    // A program opens the model anew for each measurement.
    if (results::known(fresh.conditions, "model.sha256") != results::known(first_.conditions, "model.sha256"))
      fail("{} has been replaced during the gate; run it again", workload_.timed_model);
    for (const auto& [metric, unused] : first_.seconds) {
      if (!fresh.seconds.contains(metric) || (baseline_ && !old.seconds.contains(metric)))
        fail("a measurement lacks {}", metric);
      series_[metric].candidate.push_back(fresh.seconds.at(metric));
      if (baseline_) series_[metric].baseline.push_back(old.seconds.at(metric));
    }
    throttled_.push_back(old.throttled || fresh.throttled);
  }

  void measure() {
    for (const auto& [metric, seconds] : history_) series_[metric].baseline = seconds;
    const bool lasts = options_.calibrate || becomes_baseline();
    const size_t pair_limit = lasts ? std::min(options_.max_pairs, kLastingSamples) : options_.max_pairs;
    std::random_device random;
    for (size_t pairs = 1; pairs <= pair_limit; ++pairs) {
      progress_.tick(fmt::format("gate: measurement {} of up to {}", pairs, pair_limit));
      take_pair(random() % 2 == 0);
      const bool looks = !lasts && pairs >= results::kMinPairs && pairs % results::kPairsPerLook == 0;
      if (looks && results::overall_verdict(speed_checks()) != Verdict::kInconclusive) return;
    }
  }

  Check excused(Check check) const {
    if (options_.accept.empty() || (check.verdict != Verdict::kFail && check.verdict != Verdict::kInconclusive))
      return check;
    check.verdict = Verdict::kPass;
    check.reason += "; accepted: " + options_.accept;
    return check;
  }

  const Options& options_;
  const RunDestination& destination_;
  Progress& progress_;
  TemporaryFolder folder_;
  Workload workload_;
  std::unique_ptr<Side> candidate_;
  std::unique_ptr<Side> baseline_;
  results::Conditions names_;
  Measurement first_;
  std::vector<results::Sample> old_counts_;
  std::map<std::string, std::vector<double>> history_;
  std::map<std::string, Series> series_;
  std::vector<bool> throttled_;  // For each pair.
  double budget_ = 0;
};

}  // namespace

results::Run run(const Options& options, const RunDestination& destination, Progress& progress) {
  return Gate(options, destination, progress).run();
}

}  // namespace shohin::gate
