#include "conversation/output_processor.h"

#include <algorithm>

namespace shohin {
namespace {

SamplingOptions for_choice(SamplingOptions options, size_t choice) {
  options.seed += choice;
  return options;
}

}  // namespace

ScoredToken score_token(Candidate chosen, const LogitsOutput& logits_output, size_t top) {
  ScoredToken scored{chosen, logits_output.top};
  scored.top.resize(std::min(top, scored.top.size()));
  const auto normalize = [&](Candidate& c) { c.logit = std::min(c.logit - logits_output.log_sum_exp, 0.0F); };
  normalize(scored.chosen);
  std::ranges::for_each(scored.top, normalize);
  return scored;
}

Delta& Delta::operator+=(const Delta& more) {
  text.reasoning += more.text.reasoning;
  text.content += more.text.content;
  text.calls.insert(text.calls.end(), more.text.calls.begin(), more.text.calls.end());
  scores.insert(scores.end(), more.scores.begin(), more.scores.end());
  return *this;
}

std::string_view name_of(Finish finish) {
  constexpr std::array<std::string_view, 4> kNames = {"", "stop", "length", "tool_calls"};
  return kNames.at(static_cast<size_t>(finish));
}

OutputProcessor::OutputProcessor(const Tokenizer& tokenizer, std::shared_ptr<const TokenizedRequest> tokenized,
                                 size_t choice)
    : tokenizer_(tokenizer),
      tokenized_(std::move(tokenized)),
      options_(tokenized_->options),
      sampler_(for_choice(options_.sampling, choice)),
      parser_(tokenized_->start, tokenized_->tools, options_.stops),
      closing_(tokenizer.encode("\n" + std::string(kThinkClose))),
      gap_(tokenizer.encode("\n\n")) {
  if (tokenized_->grammar) matcher_.emplace(*tokenized_->grammar);
}

LogitsRequest OutputProcessor::logits_request() {
  adjustments_ = adjustments_for(options_.biases, options_.penalties, tokenized_->prompt.tokens, tokens_);
  LogitsRequest logits_request{
      .top = std::max(sampler_.candidates(tokenizer_.size()), options_.top_logprobs.value_or(0)),
      .adjustments = adjustments_,
      .with_log_sum_exp = options_.top_logprobs && !parser_.reasoning()};
  if (!matcher_ || parser_.reasoning()) return logits_request;
  const std::span<uint32_t> allowed = matcher_->allowed();
  // The grammar covers only the answer, so the model must still be allowed to start with <think>.
  if (parser_.may_open_reasoning()) {
    const auto opening = static_cast<size_t>(tokenizer_.find(kThinkOpen).value());
    allowed[opening / 32] |= 1U << (opening % 32);
  }
  logits_request.allowed = allowed;
  return logits_request;
}

bool OutputProcessor::must_close_reasoning() const {
  return parser_.reasoning() && reasoning_tokens_ + closing_.size() >= options_.reasoning_budget;
}

std::vector<Token> OutputProcessor::take(const LogitsOutput& logits_output) {
  const size_t before = tokens_.size();
  const bool was_reasoning = parser_.reasoning();
  bool closes = must_close_reasoning();
  if (options_.max_tokens == 0) {
    end(Finish::kLength);
  } else if (!closes) {
    choose(logits_output);
    // If no token was added, the model tried to stop while reasoning. Close the reasoning so that it answers.
    closes = tokens_.size() == before;
  }
  if (closes) force(closing_);
  if (was_reasoning && !parser_.reasoning()) {
    // The grammar applies only after the blank line that follows the reasoning.
    if (parser_.in_gap() && (closes || matcher_)) force(gap_);
    if (matcher_) matcher_->restart();
  }
  if (finish_ != Finish::kNotYet) return {};
  return {tokens_.begin() + static_cast<ptrdiff_t>(before), tokens_.end()};
}

void OutputProcessor::choose(const LogitsOutput& logits_output) {
  const Token token = sampler_.pick(logits_output.top);
  const bool was_reasoning = parser_.reasoning();
  if (tokenizer_.ends_generation(token)) {
    if (was_reasoning) return;
    tokens_.push_back(token);
    return end(parser_.has_called() ? Finish::kToolCalls : Finish::kStop);
  }
  const bool is_gap = parser_.in_gap() && tokenizer_.piece(token).find_first_not_of('\n') == std::string_view::npos;
  append(token);
  if (was_reasoning || parser_.reasoning() || is_gap) return;
  if (matcher_) matcher_->accept(token);
  if (!options_.top_logprobs) return;
  const Candidate chosen = *std::ranges::find(logits_output.top, token, &Candidate::token);
  delta_.scores.push_back(score_token(chosen, logits_output, *options_.top_logprobs));
}

void OutputProcessor::append(Token token) {
  const bool was_reasoning = parser_.reasoning();
  tokens_.push_back(token);
  if (tokenizer_.is_text(token)) parser_.feed(tokenizer_.piece(token), delta_.text);
  if (was_reasoning || parser_.reasoning()) ++reasoning_tokens_;
  if (parser_.stopped() || tokens_.size() >= options_.max_tokens) end(Finish::kLength);
}

void OutputProcessor::force(std::span<const Token> tokens) {
  for (const Token token : tokens) {
    if (finish_ == Finish::kNotYet) append(token);
  }
}

void OutputProcessor::end(Finish finish) {
  parser_.finish(delta_.text);
  finish_ = parser_.stopped() ? Finish::kStop : finish;
}

}  // namespace shohin
