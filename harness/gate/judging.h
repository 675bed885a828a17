#pragma once

#include "results/intervals.h"

// The gate's rows on speed, from what was measured.
namespace shohin::gate {

// One metric's seconds, in the order in which they were taken.
struct Series {
  std::vector<double> baseline;
  std::vector<double> candidate;
};

// Counts hardly vary, so they may rise by only this share.
constexpr double kCountBudget = 0.02;
results::Check judge_counts(std::span<const results::Sample> baseline, std::span<const results::Sample> candidate);

// With no baseline it is inconclusive, and only keeps the candidate's samples.
results::Check judge_speed(const std::string& metric, const Series& series, bool paired, double budget);

// A wider budget would let through the very slowdowns that a gate is there to catch.
constexpr double kMaxCalibratedBudget = 0.15;
// From a program against itself: twice the farthest that an interval reaches from no change, and at least 2%.
results::Check calibrate(const std::map<std::string, Series>& series);
// Empty if that calibration was refused, or would be now.
std::optional<double> calibrated_budget(const results::Run& calibration);

}  // namespace shohin::gate
