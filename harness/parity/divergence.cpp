#include "harness/parity/divergence.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/statistics.h"

namespace shohin::parity {

using reference::Vector;

Vector log_probabilities(Vector logits) {
  const double top = results::largest(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - top);
  const double log_total = top + std::log(total);
  for (double& logit : logits) logit -= log_total;
  return logits;
}

double kl_divergence(const Vector& base, const Vector& other, double floor) {
  double sum = 0;
  for (size_t i = 0; i < base.size(); ++i) sum += base[i] <= floor ? 0 : std::exp(base[i]) * (base[i] - other[i]);
  return sum;
}

double kl_with_remainder(Vector base, Vector other) {
  // Logprobs in f32 cannot resolve a smaller remainder.
  constexpr double kMinRemainder = 1e-6;
  for (Vector* logprobs : {&base, &other}) {
    double remainder = 1;
    for (const double logprob : *logprobs) remainder -= std::exp(logprob);
    logprobs->push_back(std::log(std::max(remainder, kMinRemainder)));
  }
  return kl_divergence(base, other);
}

size_t best_token(const Vector& logits) {
  return static_cast<size_t>(std::max_element(logits.begin(), logits.end()) - logits.begin());
}

void Divergence::add(size_t position, double kl, bool same_top) {
  kls_.emplace(position, kl);
  same_top_ += same_top ? 1 : 0;
}

results::Check Divergence::to_check(std::string name, double max_kl) const {
  results::Check check{std::move(name), results::Verdict::kInconclusive, "no position could be compared"};
  if (kls_.empty()) return check;
  std::vector<size_t> positions;
  positions.reserve(kls_.size());
  for (const auto& [position, kl] : kls_) {
    positions.push_back(position);
    check.samples.push_back({"kl", fmt::format("position {}", position), kl, "nats"});
  }
  const std::vector<double> all = check.values("kl");
  check.verdict = results::Verdict::kPass;
  check.reason = fmt::format("KL mean {:.2g} (limit {:.2g}), worst {:.2g}; same top token at {} of {}",
                             results::mean(all), max_kl, results::largest(all), same_top_, all.size());
  std::vector<std::string> quarters;
  for (size_t quarter = 0; quarter < 4; ++quarter) {
    const size_t first = all.size() * quarter / 4;
    const size_t end = all.size() * (quarter + 1) / 4;
    if (first == end) continue;
    const results::Sample mean{"mean_kl", fmt::format("positions {} to {}", positions[first], positions[end - 1]),
                               results::mean(std::span(all).subspan(first, end - first)), "nats", max_kl};
    if (!mean.within_limit() && std::exchange(check.verdict, results::Verdict::kFail) != results::Verdict::kFail)
      check.reason += "; over the limit at " + mean.subject;
    quarters.push_back(fmt::format("{:.2g} up to {}", mean.value, positions[end - 1]));
    check.samples.push_back(mean);
  }
  check.coverage = fmt::format("mean KL by position: {}", fmt::join(quarters, ", "));
  return check;
}

}  // namespace shohin::parity
