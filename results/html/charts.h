#pragma once

#include "results/html/chart.h"
#include "results/run.h"

// The report's charts. Runs come oldest first.
namespace shohin::results {

// One for each machine, model and metric that was measured more than once.
std::vector<Chart> trend_charts(std::span<const Run> runs);
// Of the latest runs of `load`.
std::vector<Chart> latency_charts(std::span<const Run> runs);
// One for each machine.
std::vector<Chart> roofline_charts(std::span<const Run> runs);
// Of the latest runs of `parity`.
std::vector<Chart> block_error_charts(std::span<const Run> runs);

}  // namespace shohin::results
