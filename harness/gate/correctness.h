#pragma once

#include "harness/gate/gate.h"

namespace shohin::gate {

// What the candidate's answers are compared with: a side that runs, or a stored run, or neither on a first run.
struct Reference {
  Side* side = nullptr;
  std::optional<results::Run> stored;
};

struct Correctness {
  std::vector<results::Check> checks;
  // The candidate's answers are in the row gate.answers, for later runs to be compared with.
  bool keeps_answers = false;
  results::Conditions baseline;  // Of the servers that answered.
  results::Conditions candidate;
};

// Parity, the fixed prompts and the tool calls, in that order and up to the first failure. The two sides never serve
// at the same time, since a small machine has room for only one copy of the model.
Correctness check_correctness(Side& candidate, const Reference& reference, const Options& options,
                              const Workload& workload, Progress& progress);

// With a reason, the row passes and says why.
results::Check accepted(results::Check check, const std::string& reason);
// The same with the reason of --accept-model. Without one, a failure names that flag.
results::Check accepted_model(results::Check check, const Options& options);

}  // namespace shohin::gate
