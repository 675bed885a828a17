#include "harness/soundness/outputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/synth/blueprint.h"
#include "results/statistics.h"

namespace shohin::soundness {
namespace {

using results::Verdict;

constexpr size_t kVariedTokens = 4;
// Trained logits have a standard deviation of 1 or more, over the vocabulary and from one position to the next.
constexpr double kMinLogitSpread = 1e-3;
constexpr size_t kFullVocabSize = 30000;
constexpr size_t kPerplexityTokens = 128;
// Chance gives a perplexity of vocab_size. The limit is this power of it: 1,340 for 49,152 tokens, 3,950 for 248,320.
constexpr double kChanceExponent = 2.0 / 3;

}  // namespace

results::Check check_logits_vary(Engine& engine, std::span<const Token> text) {
  engine.reset(0);
  const std::vector<LogitsOutput> rows =
      engine.predict_each(0, text.first(std::min({kVariedTokens, text.size(), engine.max_sequence_length()})));
  engine.reset(0);
  double spread = 0;
  double change = rows.size() > 1 ? 0 : HUGE_VAL;
  for (const LogitsOutput& row : rows) {
    std::vector<double> logits(row.logits.begin(), row.logits.end());
    if (!std::ranges::all_of(logits, [](double logit) { return std::isfinite(logit); }))
      return {"model.logits", Verdict::kFail, "the logits are not finite"};
    spread = std::max(spread, results::standard_deviation(logits));
    std::ranges::transform(logits, rows.front().logits, logits.begin(), std::minus());
    change = std::max(change, results::standard_deviation(logits));
  }
  if (spread < kMinLogitSpread) return {"model.logits", Verdict::kFail, "every token has the same logit"};
  if (change < kMinLogitSpread) return {"model.logits", Verdict::kFail, "the logits are the same whatever the input"};
  return {"model.logits",
          Verdict::kPass,
          fmt::format("they vary with the input, and have a standard deviation of {:.2g}", spread),
          "",
          {{"logit_spread", "all", spread, "logits"}}};
}

bool can_judge_perplexity(const Model& model) {
  return model.config().vocab_size >= kFullVocabSize && model.file().find(synth::kSyntheticKey) == nullptr;
}

results::Check check_perplexity(Engine& engine, std::span<const Token> text, Progress& progress) {
  results::Check check{"model.perplexity"};
  const size_t vocab_size = engine.model().config().vocab_size;
  const size_t count = std::min({kPerplexityTokens, text.size() - 1, engine.max_sequence_length()});
  progress.say(fmt::format("model.perplexity: {} tokens", count));
  SequenceInput input{
      0, text.first(count), std::vector<size_t>(count), {.top = 1, .with_log_sum_exp = true}, text.subspan(1, count)};
  std::iota(input.wanted.begin(), input.wanted.end(), 0);
  engine.reset(0);
  const std::vector<LogitsOutput> rows = std::move(engine.forward({&input, 1}).front());
  engine.reset(0);
  std::vector<double> nlls;
  nlls.reserve(rows.size());
  for (const LogitsOutput& row : rows) nlls.push_back(row.failure ? NAN : row.log_sum_exp - row.target_logit);
  const results::Sample perplexity{"perplexity", "built-in text", std::exp(results::mean(nlls)), "",
                                   std::pow(static_cast<double>(vocab_size), kChanceExponent)};
  check.verdict = perplexity.within_limit() ? Verdict::kPass : Verdict::kFail;
  check.reason = fmt::format("{:.1f} (limit {:.0f}; chance is {})", perplexity.value, *perplexity.limit, vocab_size);
  check.coverage = fmt::format("{} tokens of the built-in text", count);
  check.samples = {perplexity};
  return check;
}

}  // namespace shohin::soundness
