#pragma once

#include "harness/tools/trial.h"
#include "results/run.h"

namespace shohin::tools {

// Why these trials are too little evidence for a pass. Empty if they are enough.
std::string missing_trials(std::span<const Trial> trials);
results::Check protocol_check(std::span<const Trial> trials);
// Fails only for an exact suite, because a correct engine still reproduces the model's own mistakes.
results::Check score_check(std::span<const Trial> trials, const Suite& suite);

}  // namespace shohin::tools
