#pragma once

#include <span>

#include "results/run.h"

// Intervals are at 95%.
namespace shohin::results {

struct Interval {
  double low = 0;
  double middle = 0;
  double high = 0;
};

// Of a share of successes, by Wilson's method.
Interval share_interval(size_t successes, size_t trials);
// The chance of this many losses or more, if a loss and a gain were equally likely.
double sign_test(size_t losses, size_t gains);

// How much more the candidate's costs are, where 0.1 is 10% slower: the median of the pairs' ratios, with a bootstrap
// interval. The same samples always give the same interval.
Interval paired_slowdown(std::span<const double> baseline, std::span<const double> candidate);
// The same by the ratio of the medians, for samples that were not taken together.
Interval unpaired_slowdown(std::span<const double> baseline, std::span<const double> candidate);

// A gate looks first after this many pairs, then after each few more, until it can decide or has had its most.
constexpr size_t kMinPairs = 10;
constexpr size_t kPairsPerLook = 5;
constexpr size_t kDefaultMaxPairs = 80;
constexpr double kPairedBudget = 0.05;
// Days differ by more than neighbouring minutes do.
constexpr double kHistoryBudget = 0.10;

// Fail if all of the interval is over the budget, and pass if none of it is.
Verdict judge(const Interval& slowdown, double budget);

}  // namespace shohin::results
