#include "results/intervals.h"

#include <cmath>
#include <functional>
#include <random>

#include "results/statistics.h"

namespace shohin::results {
namespace {

constexpr size_t kResamples = 1000;

std::vector<double> resampled(std::span<const double> values, std::mt19937& random) {
  std::vector<double> drawn(values.size());
  for (double& value : drawn) value = values[random() % values.size()];
  return drawn;
}

Interval bootstrap(double ratio, const std::function<double(std::mt19937&)>& resampled_ratio) {
  std::mt19937 random(1);
  std::vector<double> ratios(kResamples);
  for (double& each : ratios) each = resampled_ratio(random);
  return {percentile(ratios, 2.5) - 1, ratio - 1, percentile(ratios, 97.5) - 1};
}

}  // namespace

Interval share_interval(size_t successes, size_t trials) {
  constexpr double kZ = 1.959964;
  const auto n = static_cast<double>(trials);
  const double share = static_cast<double>(successes) / n;
  const double centre = (share + kZ * kZ / (2 * n)) / (1 + kZ * kZ / n);
  const double radius = kZ * std::sqrt(share * (1 - share) / n + kZ * kZ / (4 * n * n)) / (1 + kZ * kZ / n);
  return {std::max(0.0, centre - radius), share, std::min(1.0, centre + radius)};
}

double sign_test(size_t losses, size_t gains) {
  const auto n = static_cast<double>(losses + gains);
  double chance = 0;
  for (size_t count = losses; count <= losses + gains; ++count) {
    const auto k = static_cast<double>(count);
    chance += std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) - n * std::log(2.0));
  }
  return chance;
}

Interval paired_slowdown(std::span<const double> baseline, std::span<const double> candidate) {
  std::vector<double> logs(baseline.size());
  for (size_t i = 0; i < logs.size(); ++i) logs[i] = std::log(candidate[i] / baseline[i]);
  return bootstrap(std::exp(median(logs)),
                   [&](std::mt19937& random) { return std::exp(median(resampled(logs, random))); });
}

Interval unpaired_slowdown(std::span<const double> baseline, std::span<const double> candidate) {
  const double ratio = median({candidate.begin(), candidate.end()}) / median({baseline.begin(), baseline.end()});
  return bootstrap(ratio, [&](std::mt19937& random) {
    const double drawn = median(resampled(candidate, random));
    return drawn / median(resampled(baseline, random));
  });
}

Verdict judge(const Interval& slowdown, double budget) {
  if (slowdown.high <= budget) return Verdict::kPass;
  return slowdown.low > budget ? Verdict::kFail : Verdict::kInconclusive;
}

}  // namespace shohin::results
