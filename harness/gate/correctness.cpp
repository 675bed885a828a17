#include "harness/gate/correctness.h"

#include "harness/tools/tools.h"
#include "results/evidence.h"

namespace shohin::gate {
namespace {

using results::Check;
using results::Verdict;

constexpr const char* kStoredAnswers = "stored answers";
// Unless --timeout is given, the candidate gets this multiple of the baseline's time for a prompt, and at least this.
constexpr double kTimeoutMultiple = 50;
constexpr double kMinTimeoutSeconds = 60;

// Empty if tool calls are to be compared.
std::string why_no_tools(const Side& candidate, const Reference& reference, const Workload& workload) {
  if (workload.tools_seconds == 0) return "left out by --tools-seconds 0";
  if (reference.side == nullptr && !reference.stored) return "";
  const results::Conditions& baseline =
      reference.side != nullptr ? reference.side->identity() : reference.stored->conditions;
  const auto lacks_tools = [](const results::Conditions& side) {
    return results::known(side, "server.template_has_tools") == "false";
  };
  const bool is_one_engine =
      results::known(baseline, "runtime.name") == results::known(candidate.identity(), "runtime.name");
  return !is_one_engine && lacks_tools(baseline) && lacks_tools(candidate.identity())
             ? "the model's chat template has no tools, and each engine makes up for that in its own way"
             : "";
}

class CorrectnessRun {
 public:
  CorrectnessRun(Side& candidate, const Reference& reference, const Options& options, const Workload& workload,
                 Progress& progress)
      : candidate_(candidate),
        reference_(reference),
        options_(options),
        workload_(workload),
        progress_(progress),
        why_no_tools_(why_no_tools(candidate, reference, workload)),
        prompts_(fixed_prompts(why_no_tools_.empty())),
        suite_(tools::load_suite(tools::default_suite(candidate.identity()))) {}

  Correctness run() && {
    ask_baseline();
    const char* step = "parity";
    try {
      progress_.say("gate: checking the candidate");
      result_.checks = candidate_.parity();
      step = "gate.answers";
      if (!has_failed()) ask_candidate();
    } catch (const SideFailed& error) {
      result_.checks.push_back({step, Verdict::kFail, error.what()});
    }
    if (!has_failed()) compare_tools();
    return std::move(result_);
  }

 private:
  bool has_failed() const { return results::overall_verdict(result_.checks) == Verdict::kFail; }
  double timeout() const { return static_cast<double>(workload_.endpoint.silence_seconds); }

  std::shared_ptr<const Endpoint> serve_baseline() const {
    try {
      return reference_.side->serve();
    } catch (const SideFailed& error) {
      fail("the baseline failed: {}", error.what());
    }
  }

  std::vector<Check> sample_tools(const Endpoint& server) const {
    if (!why_no_tools_.empty()) return {{"tools", Verdict::kSkipped, why_no_tools_}};
    return tools::check_tools(server, suite_, tools::quick_sample(workload_.tools_seconds), progress_);
  }

  void ask_baseline() {
    if (reference_.stored) {
      const std::vector<results::Transcript>& kept = reference_.stored->find("gate.answers")->transcripts;
      const auto stored = std::ranges::find(kept, kStoredAnswers, &results::Transcript::subject);
      if (stored != kept.end()) baseline_answers_ = parse_answers(stored->text, prompts_);
      baseline_tools_ = reference_.stored->checks;
      result_.baseline = reference_.stored->conditions;
    } else if (reference_.side != nullptr) {
      progress_.say("gate: asking the baseline");
      const auto server = serve_baseline();
      result_.baseline = server->conditions;
      baseline_answers_ = ask(*server, prompts_, [this](const Prompt&) { return timeout(); }, progress_);
      // An exact suite has its own right answers.
      if (!suite_.exact) baseline_tools_ = sample_tools(*server);
    }
  }

  double candidate_timeout(const Prompt& prompt) const {
    if (options_.has_own_timeout || !baseline_answers_ || !baseline_answers_->by_prompt.contains(prompt.name))
      return timeout();
    return std::clamp(kTimeoutMultiple * baseline_answers_->by_prompt.at(prompt.name).seconds, kMinTimeoutSeconds,
                      timeout());
  }

  void ask_candidate() {
    progress_.say("gate: asking the candidate");
    const auto server = candidate_.serve();
    result_.candidate = server->conditions;
    const Answers answers =
        ask(*server, prompts_, [this](const Prompt& prompt) { return candidate_timeout(prompt); }, progress_);
    auto [check, answered] =
        judge_answers(prompts_, baseline_answers_ ? &*baseline_answers_ : nullptr, answers, options_.max_kl);
    if (answered && check.verdict == Verdict::kFail) check = accepted_model(std::move(check), options_);
    const bool is_first = !baseline_answers_ && check.verdict == Verdict::kInconclusive;
    if (is_first) check = accepted(std::move(check), options_.accept.empty() ? options_.accept_model : options_.accept);
    result_.keeps_answers = reference_.side == nullptr && answered && (is_first || !options_.accept_model.empty());
    if (result_.keeps_answers) check.transcripts.push_back({kStoredAnswers, serialize(answers, prompts_)});
    result_.checks.push_back(std::move(check));
    if (!has_failed()) std::ranges::move(sample_tools(*server), std::back_inserter(result_.checks));
  }

  void compare_tools() {
    const auto is_open = [](const Check& check) {
      return check.name.starts_with("tools") && check.verdict == Verdict::kInconclusive;
    };
    if (reference_.side != nullptr && baseline_tools_.empty() && std::ranges::any_of(result_.checks, is_open))
      baseline_tools_ = sample_tools(*serve_baseline());
    const results::Run baseline{.checks = std::move(baseline_tools_)};
    // Evidence that the baseline can give and the candidate cannot is a regression, and no matter of noise.
    for (Check& check : result_.checks) {
      const Check* before = baseline.find(check.name);
      if (!is_open(check) || before == nullptr || before->verdict != Verdict::kPass) continue;
      check.verdict = Verdict::kFail;
      check.reason += "; the baseline passes this row";
    }
    const auto score = std::ranges::find(result_.checks, "tools.score", &Check::name);
    if (suite_.exact || score == result_.checks.end() || baseline.find("tools.score") == nullptr) return;
    result_.checks.push_back(accepted_model(tools::compare_scores(*baseline.find("tools.score"), *score), options_));
  }

  Side& candidate_;
  const Reference& reference_;
  const Options& options_;
  const Workload& workload_;
  Progress& progress_;
  std::string why_no_tools_;
  std::vector<Prompt> prompts_;
  tools::Suite suite_;
  std::optional<Answers> baseline_answers_;
  std::vector<Check> baseline_tools_;
  Correctness result_;
};

}  // namespace

Correctness check_correctness(Side& candidate, const Reference& reference, const Options& options,
                              const Workload& workload, Progress& progress) {
  return CorrectnessRun(candidate, reference, options, workload, progress).run();
}

Check accepted(Check check, const std::string& reason) {
  if (reason.empty() || (check.verdict != Verdict::kFail && check.verdict != Verdict::kInconclusive)) return check;
  check.verdict = Verdict::kPass;
  check.reason.append(results::kAcceptedMark).append(reason);
  return check;
}

Check accepted_model(Check check, const Options& options) {
  if (options.accept_model.empty() && check.verdict == Verdict::kFail)
    check.reason += "; if that is intended, give --accept-model REASON";
  return accepted(std::move(check), options.accept_model);
}

}  // namespace shohin::gate
