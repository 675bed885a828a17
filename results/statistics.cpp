#include "results/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shohin::results {

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double percentile(std::vector<double> values, double rank) {
  std::sort(values.begin(), values.end());
  const double place = rank / 100 * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
}

double largest(std::span<const double> values) {
  double top = values.front();
  for (const double value : values) {
    if (std::isnan(value) || value > top) top = value;
  }
  return top;
}

}  // namespace shohin::results
