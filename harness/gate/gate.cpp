#include "harness/gate/gate.h"

#include "harness/gate/changes.h"
#include "harness/gate/correctness.h"
#include "harness/gate/history.h"
#include "harness/gate/timing.h"
#include "harness/speed/bench.h"
#include "harness/synth/generate.h"
#include "platform/machine.h"
#include "platform/strings.h"
#include "platform/temporary_folder.h"

namespace shohin::gate {
namespace {

using results::Check;
using results::Verdict;

constexpr size_t kMinModelBytes = speed::kMaxCachedModelBytes;
// A slowdown beyond this fails even on a smaller model.
constexpr double kSmallModelBudget = 0.5;
// For a stored baseline and for calibrating, which no later measurement can refine.
constexpr size_t kLastingSamples = 20;

class Gate {
 public:
  // Opens the database and both sides, so that a mistake in any of them shows before the long work.
  Gate(const Options& options, const RunDestination& destination, Progress& progress)
      : options_(options),
        destination_(destination),
        progress_(progress),
        expectation_(options.pin),
        workload_(options.workload) {
    const std::string candidate = options.candidate.empty() ? machine::own_program() : options.candidate;
    const std::string baseline = options.calibrate ? candidate : options.baseline;
    if (!baseline.empty() && is_url(baseline) != is_url(candidate))
      fail("the baseline and the candidate must be two programs or two URLs");
    if (options.calibrate && !workload_.is_timed()) fail("there is nothing to calibrate: -p and -n are both 0");
    destination.require_writable();
    workload_.endpoint.model = workload_.checked_model = workload_.timed_model = options.model;
    if (options.model.empty() && !is_url(candidate)) {
      workload_.checked_model = workload_.timed_model = "mame";
      if (workload_.is_timed()) workload_.timed_model = folder_ / kDefaultTimedName;
    }
    // --checkpoint describes the candidate, whose file is the one in question.
    if (!baseline.empty()) baseline_ = open(baseline, "");
    candidate_ = open(candidate, workload_.endpoint.checkpoint);
    history_.emplace(destination, workload_, candidate_->identity(), times_default_model() ? kDefaultTimedName : "");
    conditions_ = {{"gate.baseline", baseline.empty() ? "history" : baseline}, {"gate.candidate", candidate}};
    if (!options.accept.empty()) conditions_["gate.accepted"] = options.accept;
    if (!options.accept_model.empty()) conditions_["gate.accepted_model"] = options.accept_model;
  }

  results::Run run() {
    if (!baseline_ && workload_.is_timed()) stored_speed_ = history_->speed_baseline(candidate_->metrics().front());
    if (!baseline_) stored_answers_ = history_->answers_baseline();
    checks_.push_back(verify());
    if (!options_.calibrate && !has_failed()) compare_answers();
    if (has_failed() || !workload_.is_timed()) {
      checks_.push_back(
          {"gate.speed", Verdict::kSkipped, has_failed() ? "a wrong engine has no speed" : "left out by -p 0 -n 0"});
      return begin_run().finish();
    }
    if (times_default_model()) {
      synth::write_file(synth::make_blueprint({.shape = synth::shape_named("4b")}), workload_.timed_model,
                        machine::usable_cores(), progress_);
    }
    std::optional<Recorder> recorder;
    try {
      timing_.emplace(*candidate_, baseline_.get(), progress_);
      if (stored_speed_) timing_->compare_with(*stored_speed_);
      recorder.emplace(begin_run());
      for (Check& check : compare_speed()) recorder->record(std::move(check));
    } catch (const SideFailed& error) {
      if (!recorder) recorder.emplace(begin_run());
      recorder->record({"gate.speed", Verdict::kFail, error.what()});
    }
    return recorder->finish();
  }

 private:
  bool times_default_model() const { return workload_.timed_model != workload_.checked_model; }
  bool has_failed() const { return results::overall_verdict(checks_) == Verdict::kFail; }
  bool becomes_speed_baseline() const {
    return !baseline_ && timing_ && (!stored_speed_ || !options_.accept.empty() || !options_.accept_model.empty());
  }

  std::unique_ptr<Side> open(const std::string& name, const std::string& checkpoint) {
    if (!is_url(name)) return open_program(name, workload_, progress_);
    EndpointOptions endpoint = workload_.endpoint;
    endpoint.url = name;
    endpoint.checkpoint = checkpoint;
    return open_server(endpoint, workload_, progress_);
  }

  Check verify() const {
    const auto seen = [this](const char* name) { return results::known(candidate_->identity(), name); };
    if (!seen("model.sha256").empty())
      return expectation_.admit(
          {seen("model.name"), parse_unsigned(seen("model.bytes")).value_or(0), seen("model.sha256")});
    if (expectation_.is_pinned())
      fail("{} does not report its file's hash; name the file with --checkpoint", conditions_.at("gate.candidate"));
    return {"verify", Verdict::kSkipped,
            "unknown: the server does not report its file's hash; --checkpoint names the file"};
  }

  void compare_answers() {
    const std::optional<results::Run>& stored = stored_answers_ ? stored_answers_ : stored_speed_;
    if (baseline_ || stored) {
      Check model =
          judge_model(baseline_ ? results::known(baseline_->identity(), "model.sha256") : checked_sha256(*stored),
                      results::known(candidate_->identity(), "model.sha256"));
      checks_.push_back(accepted_model(std::move(model), options_));
    } else if (history_->has_other_baselines()) {
      progress_.say("gate: the stored baselines are for other machines, models, lengths or flags");
    }
    // Even after a changed file, so that the user sees what the change does to the answers.
    correctness_ = check_correctness(*candidate_, {baseline_.get(), stored_answers_}, options_, workload_, progress_);
    std::ranges::move(correctness_.checks, std::back_inserter(checks_));
  }

  // Stores the conditions, which are all known once each side has been measured, and the rows so far.
  Recorder begin_run() {
    const results::Conditions timed = timing_ ? timing_->first().conditions : results::Conditions();
    results::Conditions all = history_->keys(timed);
    all.insert(conditions_.begin(), conditions_.end());
    all["gate.role"] = options_.calibrate ? "calibration" : becomes_speed_baseline() ? "baseline" : "trial";
    if (correctness_.keeps_answers) all["gate.keeps_answers"] = "true";
    results::Conditions candidate = timed;
    candidate.merge(correctness_.candidate);
    candidate.insert(candidate_->identity().begin(), candidate_->identity().end());
    describe_baseline(candidate, all);
    all.merge(candidate);
    Recorder recorder(destination_, std::move(all), progress_);
    for (const Check& check : checks_) recorder.record(check);
    return recorder;
  }

  void describe_baseline(results::Conditions candidate, results::Conditions& into) {
    const std::optional<results::Run>& stored = stored_speed_ ? stored_speed_ : stored_answers_;
    if (options_.calibrate || (!baseline_ && !stored)) return;
    results::Conditions baseline = stored    ? stored->conditions
                                   : timing_ ? timing_->baseline_conditions()
                                             : results::Conditions();
    baseline.merge(correctness_.baseline);
    if (baseline_) baseline.insert(baseline_->identity().begin(), baseline_->identity().end());
    // The stored run describes the timed file, which this one did not get to.
    if (stored && !timing_ && times_default_model())
      std::erase_if(candidate, [](const auto& condition) { return condition.first.starts_with("model."); });
    if (stored) into["gate.baseline"] = "run " + stored->uid;
    into["gate.baseline_commit"] = results::known(baseline, "shohin.commit");
    into["gate.baseline_runtime"] = results::known(baseline, "runtime.name");
    into["gate.changes"] = describe_changes(baseline, candidate);
  }

  double budget() const {
    if (options_.budget) return *options_.budget;
    if (!baseline_) return results::kHistoryBudget;
    const std::optional<results::Run> calibration = history_->calibration();
    return (calibration ? calibrated_budget(*calibration) : std::nullopt).value_or(results::kPairedBudget);
  }

  // A server is timed as it is, whatever it runs, unless --checkpoint says what that is.
  std::optional<size_t> small_model_bytes() const {
    const results::Conditions& timed = timing_->first().conditions;
    const auto bytes = parse_unsigned(results::known(timed, "model.bytes"));
    const bool is_exempt =
        options_.allows_small_model || (timed.contains("server.url") && workload_.endpoint.checkpoint.empty());
    return !is_exempt && bytes.value_or(kMinModelBytes) < kMinModelBytes ? bytes : std::nullopt;
  }

  std::vector<Check> compare_speed() {
    const std::optional<size_t> small = small_model_bytes();
    const double limit = small ? std::max(budget(), kSmallModelBudget) : budget();
    std::vector<Check> checks;
    if (!options_.calibrate) checks.push_back(accepted(timing_->counts_check(), options_.accept));
    if (small) {
      checks.push_back({"gate.speed", Verdict::kInconclusive,
                        fmt::format("the model has {}, which may fit in the cache, so only a slowdown over {:.0f}% is "
                                    "judged; time a model of {} or more, or give --small-model",
                                    format_bytes(*small), 100 * limit, format_bytes(kMinModelBytes))});
      if (options_.calibrate) return checks;
    }
    const bool lasts = options_.calibrate || becomes_speed_baseline();
    timing_->measure(std::min(options_.max_pairs, lasts   ? kLastingSamples
                                                  : small ? results::kMinPairs
                                                          : options_.max_pairs),
                     lasts ? std::nullopt : std::optional(limit));
    if (options_.calibrate) return {calibrate(timing_->series())};
    // A time that was never measured cannot be accepted.
    for (Check& check : timing_->checks(limit))
      checks.push_back(check.samples.empty() ? std::move(check) : accepted(std::move(check), options_.accept));
    return checks;
  }

  const Options& options_;
  const RunDestination& destination_;
  Progress& progress_;
  checkpoint::Expectation expectation_;
  TemporaryFolder folder_;
  Workload workload_;
  std::unique_ptr<Side> baseline_;
  std::unique_ptr<Side> candidate_;
  std::optional<History> history_;
  std::optional<results::Run> stored_answers_;
  std::optional<results::Run> stored_speed_;
  results::Conditions conditions_;
  Correctness correctness_;
  std::optional<Timing> timing_;
  std::vector<Check> checks_;  // Those from before the timing.
};

}  // namespace

results::Run run(const Options& options, const RunDestination& destination, Progress& progress) {
  return Gate(options, destination, progress).run();
}

}  // namespace shohin::gate
