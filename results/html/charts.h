#pragma once

#include "results/html/chart.h"
#include "results/run.h"

// The report's charts. Runs come oldest first.
namespace shohin::results {

// One for each machine, model and metric that was measured more than once.
std::vector<Chart> trend_charts(std::span<const Run> runs);
// Latency distributions of the latest `load` runs.
std::vector<Chart> latency_charts(std::span<const Run> runs);
// Decode speed against memory traffic, with one chart per machine.
std::vector<Chart> roofline_charts(std::span<const Run> runs);
// The error of each sublayer in the latest `parity` runs.
std::vector<Chart> sublayer_error_charts(std::span<const Run> runs);

}  // namespace shohin::results
