#pragma once

#include "results/run.h"

namespace shohin::gate {

// For people: what both sides report and report differently, as in "CPU kernels avx2 -> portable; threads 2 -> 1".
std::string describe_changes(const results::Conditions& baseline, const results::Conditions& candidate);

// The row gate.model, from the two files' hashes. It is skipped if either is not known.
results::Check judge_model(const std::string& baseline_sha256, const std::string& candidate_sha256);

}  // namespace shohin::gate
