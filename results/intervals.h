#pragma once

#include <span>

#include "results/run.h"

// A 95% confidence interval.
namespace shohin::results {

struct Interval {
  double low = 0;
  double middle = 0;
  double high = 0;
};

// The Wilson score interval of a success rate.
Interval share_interval(size_t successes, size_t trials);
// The chance of this many losses or more, if a loss and a gain were equally likely.
double sign_test(size_t losses, size_t gains);

// The candidate's slowdown, where 0.1 means 10% slower. It is the median of the pairs' ratios, with a bootstrap
// interval. The same samples always give the same interval.
Interval paired_slowdown(std::span<const double> baseline, std::span<const double> candidate);
// The slowdown as the ratio of the two medians, for samples that were not taken in pairs.
Interval unpaired_slowdown(std::span<const double> baseline, std::span<const double> candidate);

// A gate first tests for a verdict after kMinPairs pairs, and then after every kPairsPerLook more, until it can decide
// or reaches the maximum.
constexpr size_t kMinPairs = 10;
constexpr size_t kPairsPerLook = 5;
constexpr size_t kDefaultMaxPairs = 80;
constexpr double kPairedBudget = 0.05;
// Speed varies more from day to day than from minute to minute, so a comparison with history gets a larger budget.
constexpr double kHistoryBudget = 0.10;

// Fail if all of the interval is over the budget, and pass if none of it is.
Verdict judge(const Interval& slowdown, double budget);

}  // namespace shohin::results
