#include "harness/parity/published.h"

#include <algorithm>
#include <cmath>

namespace shohin::parity {
namespace {

// The published figures come from engines that round activations in their own way. Between two sound engines on the
// 27B, leading logits have been seen to differ by up to 1.2, and top tokens only where they are much closer than this.
constexpr double kLogitLimit = 1.25;
constexpr double kTieLimit = 0.5;

}  // namespace

results::Check check_published(Engine& engine, std::span<const Token> prompt,
                               const checkpoint::PublishedOutput& published) {
  results::Check check{.name = "parity.published", .verdict = results::Verdict::kPass};
  check.coverage = fmt::format("against {}", published.source);
  if (!published.tokens.empty() &&
      !std::equal(prompt.begin(), prompt.end(), published.tokens.begin(), published.tokens.end())) {
    check.verdict = results::Verdict::kFail;
    check.reason = "the tokenizer does not give the published ids for the prompt";
    return check;
  }

  engine.reset(0);
  size_t same = 0;
  double furthest = 0;
  for (size_t step = 0; step < published.continuation.size(); ++step) {
    const auto input = step == 0 ? prompt : std::span(published.continuation).subspan(step - 1, 1);
    const std::vector<float> logits = engine.predict_next(0, input, {}).logits;
    const auto logit_of = [&](Token token) { return double{logits.at(static_cast<size_t>(token))}; };
    const double top = *std::max_element(logits.begin(), logits.end());
    const double shortfall = top - logit_of(published.continuation[step]);
    same += shortfall == 0 ? 1 : 0;
    check.samples.push_back({"top1_shortfall", fmt::format("step {}", step), shortfall, "logits", kTieLimit});
    if (step > 0) continue;
    double total = 0;
    for (const float logit : logits) total += std::exp(logit - top);
    const double shift = published.first_step_is_normalized ? top + std::log(total) : 0;
    for (const auto& [token, expected] : published.first_step) {
      const double difference = std::abs(logit_of(token) - shift - expected);
      furthest = std::max(furthest, difference);
      check.samples.push_back({"logit_difference", fmt::format("token {}", token), difference, "logits", kLogitLimit});
    }
  }

  check.reason = fmt::format("same greedy token at {} of {} steps", same, published.continuation.size());
  if (!published.first_step.empty()) check.reason += fmt::format("; leading logits within {:.2g}", furthest);
  for (const results::Sample& sample : check.samples) {
    if (sample.within_limit()) continue;
    check.verdict = results::Verdict::kFail;
    check.reason =
        fmt::format("{} at {} is {:.3g}, limit {}", sample.metric, sample.subject, sample.value, sample.limit.value());
    break;
  }
  return check;
}

}  // namespace shohin::parity
