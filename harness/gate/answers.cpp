#include "harness/gate/answers.h"

#include <cmath>
#include <numeric>

#include "harness/gate/agreement.h"
#include "results/intervals.h"
#include "results/statistics.h"
#include "text/text_stream.h"

namespace shohin::gate {
namespace {

using results::Verdict;

// At the default KL limit, two tokens whose logprobs are this close are a near-tie, which rounding may decide.
constexpr double kNearTie = 0.5;
// The KL of one position is mostly chance, so a prompt's mean is taken as if over at least this many.
constexpr size_t kMinPositions = 16;
// Without logprobs a near-tie cannot be told from a fault. Replies may then part at this share of their words.
constexpr double kMaxDivergenceRate = 0.1;
constexpr size_t kMinComparedPrompts = 4;

bool is_refusal(const Answer& answer) { return answer.status >= 400 && answer.status < 500; }

std::string shown_answer(const Answer* answer) {
  if (answer == nullptr) return "(none)";
  return answer->error.empty() ? excerpt(text_of(*answer), 400) : fmt::format("({})", answer->error);
}

const Answer* answer_to(const Prompt& prompt, const Answers* answers) {
  if (answers == nullptr) return nullptr;
  const auto found = answers->by_prompt.find(prompt.name);
  return found != answers->by_prompt.end() ? &found->second : nullptr;
}

class AnswerJudge {
 public:
  AnswerJudge(const Answers* baseline, const Answers& candidate, double max_kl)
      : baseline_(baseline),
        candidate_(candidate),
        max_kl_(max_kl),
        same_engine_(baseline != nullptr && !candidate.runtime.empty() && baseline->runtime == candidate.runtime) {}

  void add(const Prompt& prompt) {
    const Answer* before = answer_to(prompt, baseline_);
    const Answer* after = answer_to(prompt, &candidate_);
    const bool baseline_answered = before != nullptr && before->error.empty();
    // A baseline's refusal excuses the same from the candidate, but neither a hang nor a server error.
    const bool baseline_is_sound = baseline_ == nullptr || (before != nullptr && !is_fault(prompt, *before));
    if (after == nullptr) {
      doubts_.push_back(fmt::format("the candidate was not asked \"{}\"", prompt.name));
    } else if (after->error.empty() && baseline_answered) {
      if (const std::string why = difference(prompt, *before, *after); !why.empty()) add_failure(prompt, why);
    } else if (!after->error.empty() && (baseline_answered || (baseline_is_sound && is_fault(prompt, *after)))) {
      result_.candidate_answered = false;
      add_failure(prompt, "the candidate did not answer: " + after->error);
    } else if (before == nullptr || is_fault(prompt, *before)) {
      doubts_.push_back(fmt::format("the baseline did not answer \"{}\": {}", prompt.name,
                                    before != nullptr ? before->error : "it has no answer to that prompt"));
    } else {
      left_out_.push_back(prompt.name);
    }
  }

  AnswersCheck finish() && {
    results::Check& check = result_.check;
    judge_divergence_rate();
    if (compared_ < kMinComparedPrompts) doubts_.push_back(fmt::format("only {} prompts could be compared", compared_));
    if (!failures_.empty()) {
      check.verdict = Verdict::kFail;
      check.reason =
          fmt::format("{}{}", failures_.front(),
                      failures_.size() > 1 ? fmt::format(" (and {} more prompts)", failures_.size() - 1) : "");
    } else if (baseline_ == nullptr) {
      check.reason = "there are no stored answers to compare with; those of this run become the baseline";
      return std::move(result_);
    } else if (!doubts_.empty()) {
      check.reason = doubts_.front();
    } else {
      check.verdict = Verdict::kPass;
      check.reason = fmt::format("the same reply to {} of {} prompts{}", identical_, compared_,
                                 identical_ == compared_ ? ""
                                 : unexplained_.empty()  ? ", and near-ties in the others"
                                                         : ", and the others part late");
      if (!kl_.empty()) check.reason += fmt::format("; mean KL {:.2g} (limit {:.2g})", results::mean(kl_), max_kl_);
    }
    check.coverage = coverage();
    return std::move(result_);
  }

 private:
  // A server may lack text completions, or refuse a request that is too long for its context.
  static bool is_fault(const Prompt& prompt, const Answer& answer) {
    return !answer.error.empty() && (answer.out_of_time || (prompt.is_chat() && !is_refusal(answer)));
  }

  void add_transcript(const Prompt& prompt, const std::string& why) {
    result_.check.transcripts.push_back(
        {prompt.name, to_text({{"why", why},
                               {"prompt", excerpt(prompt.shown(), 400)},
                               {"baseline", shown_answer(answer_to(prompt, baseline_))},
                               {"candidate", shown_answer(answer_to(prompt, &candidate_))},
                               {"request", prompt.request}})});
  }

  void add_failure(const Prompt& prompt, const std::string& why) {
    failures_.push_back(fmt::format("\"{}\": {}", prompt.name, why));
    add_transcript(prompt, why);
  }

  // Empty if the two agree.
  std::string difference(const Prompt& prompt, const Answer& before, const Answer& after) {
    for (const std::string& fault : after.faults) {
      if (before.faults.contains(fault)) continue;
      result_.candidate_answered = false;
      return "the candidate's reply breaks the protocol: " + fault;
    }
    const bool same_prompt =
        !before.prompt_tokens || !after.prompt_tokens || before.prompt_tokens == after.prompt_tokens;
    if (!same_prompt && same_engine_) {
      return fmt::format("the prompt has {} tokens and had {}, so the chat template or the tokenizer differs",
                         *after.prompt_tokens, *before.prompt_tokens);
    }
    // Where a template knows no tools, each engine describes them in its own words, and only calls can be compared.
    const bool only_calls = !same_prompt && prompt.has_tools();
    if (only_calls ? before.calls.empty() && after.calls.empty() : text_of(before).empty() && text_of(after).empty()) {
      left_out_.push_back(prompt.name);
      return "";
    }
    ++compared_;
    identical_ += same_reply(before, after) ? 1U : 0U;
    // Engines differ in whether logprobs cover the reasoning, and in whether they include a tool call's grammar.
    const bool has_grammar = !same_engine_ && !(before.calls.empty() && after.calls.empty());
    const bool comparable =
        same_prompt && !has_grammar && before.reasoning.empty() && after.reasoning.empty() && has_logprobs(before);
    if (comparable && has_logprobs(after)) return token_difference(prompt, before, after);
    if (comparable && same_engine_ && !text_of(after).empty())
      return "the candidate gives no logprobs, and the baseline does";
    return reply_difference(prompt, before, after);
  }

  std::string token_difference(const Prompt& prompt, const Answer& before, const Answer& after) {
    const TokenAgreement agreement = compare_tokens(before, after);
    kl_.insert(kl_.end(), agreement.kl.begin(), agreement.kl.end());
    const double total = std::accumulate(agreement.kl.begin(), agreement.kl.end(), 0.0);
    const results::Sample kl{"mean_kl", prompt.name,
                             total / static_cast<double>(std::max(agreement.kl.size(), kMinPositions)), "nats",
                             max_kl_};
    // KL grows with the square of the error in the logits.
    const results::Sample margin{"top1_shortfall", prompt.name, std::min(agreement.margin, 1e3), "logits",
                                 kNearTie * std::sqrt(std::max(1.0, max_kl_ / kDefaultMaxKl))};
    result_.check.samples.insert(result_.check.samples.end(), {kl, margin});
    if (!margin.within_limit())
      return fmt::format("the replies part by token {}, and not at a near-tie", agreement.kl.size());
    if (!kl.within_limit()) {
      return fmt::format("the next-token distributions differ, with a mean KL of {:.2g} (limit {:.2g})", kl.value,
                         max_kl_);
    }
    if (agreement.ending == TokenAgreement::Ending::kLostTrack) return reply_difference(prompt, before, after);
    return agreement.ending == TokenAgreement::Ending::kDiverged || same_reply(before, after)
               ? ""
               : "the tokens are the same, but the replies are not";
  }

  std::string reply_difference(const Prompt& prompt, const Answer& before, const Answer& after) {
    ++without_logprobs_;
    words_ += common_words(before, after);
    if (same_reply(before, after)) return "";
    if (calls_of(before) != calls_of(after)) return "the tool calls differ";
    const auto is_right = [&](const Answer& answer) {
      return text_of(answer).find(prompt.expected) != std::string::npos;
    };
    if (is_right(before) && !is_right(after)) return fmt::format("the answer no longer has \"{}\"", prompt.expected);
    unexplained_.push_back(&prompt);
    return "";
  }

  void judge_divergence_rate() {
    if (unexplained_.empty()) return;
    const results::Interval rate = results::share_interval(unexplained_.size(), words_ + unexplained_.size());
    if (rate.middle <= kMaxDivergenceRate) return;
    const std::string why = fmt::format("{} replies part from the baseline's, with only {} words in common before that",
                                        unexplained_.size(), words_);
    const bool is_clear = rate.low > kMaxDivergenceRate;
    if (!is_clear) doubts_.push_back(why + "; without logprobs, near-ties cannot be ruled out");
    for (const Prompt* prompt : unexplained_) is_clear ? add_failure(*prompt, why) : add_transcript(*prompt, why);
  }

  std::string coverage() const {
    std::vector<std::string> parts;
    if (!kl_.empty()) parts.push_back(fmt::format("next-token distributions at {} positions", kl_.size()));
    if (without_logprobs_ > 0)
      parts.push_back(fmt::format("{} replies as text alone, which shows only large faults", without_logprobs_));
    if (!left_out_.empty())
      parts.push_back(fmt::format("refused or without a reply to compare: {}", fmt::join(left_out_, ", ")));
    return fmt::format("{}", fmt::join(parts, "; "));
  }

  const Answers* baseline_;
  const Answers& candidate_;
  double max_kl_;
  bool same_engine_;
  AnswersCheck result_{{"gate.answers", Verdict::kInconclusive}};
  std::vector<std::string> failures_;
  std::vector<std::string> doubts_;
  std::vector<std::string> left_out_;
  std::vector<const Prompt*> unexplained_;  // Their replies differ, and there are no logprobs to say why.
  std::vector<double> kl_;
  size_t compared_ = 0;
  size_t identical_ = 0;
  size_t without_logprobs_ = 0;
  size_t words_ = 0;
};

}  // namespace

AnswersCheck judge_answers(std::span<const Prompt> prompts, const Answers* baseline, const Answers& candidate,
                           double max_kl) {
  AnswerJudge judge(baseline, candidate, max_kl);
  for (const Prompt& prompt : prompts) judge.add(prompt);
  return std::move(judge).finish();
}

}  // namespace shohin::gate
