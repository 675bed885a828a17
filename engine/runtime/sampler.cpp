#include "runtime/sampler.h"

#include <cmath>
#include <map>
#include <numeric>

namespace shohin {
namespace {

void require_range(std::string_view name, double value, double limit) {
  if (std::isnan(value) || value < 0 || value > limit) fail("{} is {}; it must be from 0 to {}", name, value, limit);
}

std::vector<double> relative_weights(std::span<const Candidate> best_first, double temperature) {
  std::vector<double> weights;
  weights.reserve(best_first.size());
  for (const Candidate& candidate : best_first) {
    weights.push_back(std::exp((double{candidate.logit} - best_first.front().logit) / temperature));
  }
  return weights;
}

// Returns how many of the leading weights are needed to reach this share of the total, and at least one.
size_t count_to_reach(const std::vector<double>& weights, double share) {
  const double goal = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t count = 1;
  for (double sum = weights.front(); sum < goal && count < weights.size(); ++count) sum += weights[count];
  return count;
}

}  // namespace

std::vector<Adjustment> adjustments_for(std::span<const Adjustment> biases, const Penalties& penalties,
                                        std::span<const Token> prompt, std::span<const Token> reply) {
  reply = reply.last(std::min(reply.size(), penalties.window));
  prompt = prompt.last(std::min(prompt.size(), penalties.window - reply.size()));
  std::map<Token, Adjustment> by_token;
  if (penalties.presence != 0 || penalties.frequency != 0) {
    for (const Token token : reply) {
      const double presence = by_token.contains(token) ? 0 : penalties.presence;
      by_token[token].bias -= static_cast<float>(presence + penalties.frequency);
    }
  }
  if (penalties.repeat != 1) {
    for (const std::span<const Token> tokens : {prompt, reply}) {
      for (const Token token : tokens) by_token[token].penalty = static_cast<float>(penalties.repeat);
    }
  }
  for (const Adjustment& bias : biases) by_token[bias.token].bias += bias.bias;
  std::vector<Adjustment> adjustments;
  adjustments.reserve(by_token.size());
  for (const auto& [token, sum] : by_token) adjustments.push_back({token, sum.bias, sum.penalty});
  return adjustments;
}

Sampler::Sampler(const SamplingOptions& options) : options_(options), random_(options.seed) {
  require_range("the temperature", options.temperature, 100);
  require_range("top-p", options.top_p, 1);
  require_range("min-p", options.min_p, 1);
}

size_t Sampler::candidates(size_t vocab_size) const {
  if (options_.temperature == 0) return 1;
  return options_.top_k == 0 ? vocab_size : std::min(options_.top_k, vocab_size);
}

Token Sampler::pick(std::span<const Candidate> best_first) {
  if (options_.temperature == 0) return best_first.front().token;
  best_first = best_first.first(candidates(best_first.size()));
  const std::vector<double> weights = relative_weights(best_first, 1);
  size_t kept = count_to_reach(weights, options_.top_p);
  while (weights[kept - 1] < options_.min_p) --kept;
  // The top 53 bits make a uniform double in [0, 1). The standard distributions differ between C++ libraries.
  const double draw = static_cast<double>(random_() >> 11) * 0x1p-53;
  return best_first[count_to_reach(relative_weights(best_first.first(kept), options_.temperature), draw) - 1].token;
}

}  // namespace shohin
