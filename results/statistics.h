#pragma once

#include <span>
#include <vector>

// Each of these functions needs at least one value.
namespace shohin::results {

double mean(std::span<const double> values);
// Divides by n - 1, and is 0 for one value.
double standard_deviation(std::span<const double> values);
double median(std::vector<double> values);
// `rank` is from 0 to 100. The result is interpolated linearly between neighbouring values.
double percentile(std::vector<double> values, double rank);
// NaN if any value is.
double largest(std::span<const double> values);

}  // namespace shohin::results
