// The check parity.logits: KL divergence and top-1 agreement over whole forward passes.
#include <algorithm>
#include <cmath>

#include "harness/parity/divergence.h"
#include "harness/parity/parity.h"
#include "results/statistics.h"

namespace shohin::parity {
namespace {

using reference::Rows;
using reference::Vector;

// KL grows with the square of the error, so these allow 4 and 6 times the logit error of the rounded reference.
constexpr double kMeanMultiple = 16;
constexpr double kTailMultiple = 36;
constexpr double kMeanFloor = 1e-4;
constexpr double kTailFloor = 1e-3;
// Two tokens nearly tie if they are within this many times the rounded reference's logit error.
constexpr double kTieMultiple = 8;
constexpr double kTieFloor = 0.05;

// Estimates the KL divergence that rounding alone causes. The KL at one position is noisy, because a few tokens
// dominate it. The standard deviation of the logit error over the whole vocabulary is stable, and gives the expected
// KL: spread^2 * (1 - sum of p^2) / 2.
struct Noise {
  double spread;
  double kl;

  Noise(const Vector& base, const Vector& rounded) {
    Vector errors(base.size());
    std::transform(rounded.begin(), rounded.end(), base.begin(), errors.begin(), std::minus());
    spread = results::standard_deviation(errors);
    double squares = 0;
    for (const double log_p : base) squares += std::exp(2 * log_p);
    kl = std::max(kl_divergence(base, rounded), spread * spread * (1 - squares) / 2);
  }
};

// Runs the first `prefilled` tokens as one batch, and decodes the rest one at a time.
Rows engine_logits(const Pair& pair, std::span<const Token> tokens, size_t prefilled) {
  Engine& engine = pair.engine;
  for (size_t slot = 0; slot < engine.plan().cache_config.slots; ++slot) engine.reset(slot);
  Rows rows;
  while (rows.size() < tokens.size()) {
    const auto step = tokens.subspan(rows.size(), rows.empty() ? prefilled : 1);
    for (const LogitsOutput& row : engine.predict_each(0, step))
      rows.emplace_back(row.logits.begin(), row.logits.end());
  }
  return rows;
}

}  // namespace

results::Check check_logits(const Pair& pair, size_t count) {
  pair.progress.say(fmt::format("parity.logits: {} tokens", count));
  const std::vector<Token> tokens = pair.tokens(0, count);
  const size_t prefilled = ceil_div(count, 2);
  const Rows actual = engine_logits(pair, tokens, prefilled);
  std::array<reference::Trial, 2> trials = {reference::Trial{}, pair.rounded_trial(128)};
  pair.reference.forward(tokens, trials, [&](size_t sublayer, auto) {
    pair.progress.tick(
        fmt::format("parity.logits: the reference is at {}", pair.engine.model().sublayers()[sublayer].name));
  });

  results::Check check{.name = "parity.logits", .verdict = results::Verdict::kPass};
  Vector kls;
  Vector noise_kls;
  size_t same_top = 0;
  for (size_t position = 0; position < count; ++position) {
    const Vector base = log_probabilities(trials[0].output[position]);
    const Vector engine = log_probabilities(actual[position]);
    const Noise noise(base, log_probabilities(trials[1].output[position]));
    kls.push_back(kl_divergence(base, engine));
    noise_kls.push_back(noise.kl);
    const size_t chosen = best_token(engine);
    const double shortfall = results::largest(base) - base[chosen];
    same_top += shortfall == 0 ? 1 : 0;
    const std::string subject = fmt::format("position {}", position);
    check.samples.push_back(
        {"top1_shortfall", subject, shortfall, "logits", std::max(kTieFloor, kTieMultiple * noise.spread)});
    check.samples.push_back({"rounding_kl", subject, noise.kl, "nats"});
  }
  const double mean_limit = std::max(kMeanFloor, kMeanMultiple * results::mean(noise_kls));
  const double tail_limit = std::max(kTailFloor, kTailMultiple * results::largest(noise_kls));
  for (size_t position = 0; position < count; ++position) {
    check.samples.push_back({"kl", fmt::format("position {}", position), kls[position], "nats", tail_limit});
  }

  check.reason = fmt::format("KL mean {:.2g} (limit {:.2g}), worst {:.2g} (limit {:.2g}); same top token at {} of {}",
                             results::mean(kls), mean_limit, results::largest(kls), tail_limit, same_top, count);
  const auto over =
      std::find_if_not(check.samples.begin(), check.samples.end(), std::mem_fn(&results::Sample::within_limit));
  if (over != check.samples.end()) {
    check.reason += fmt::format("; {} at {} is over its limit", over->metric, over->subject);
  } else if (same_top < count) {
    check.reason += ", near-ties elsewhere";
  }
  if (over != check.samples.end() || results::mean(kls) > mean_limit) check.verdict = results::Verdict::kFail;
  check.coverage = fmt::format("{} tokens prefilled and {} decoded", prefilled, count - prefilled);
  return check;
}

}  // namespace shohin::parity
