#pragma once

#include "gguf/file.h"
#include "harness/common/progress.h"
#include "results/run.h"

// Whether a model is sound, judged without a hash: from its bytes here, and from its outputs in outputs.h.
namespace shohin::soundness {

// The row model.weights. It reads every tensor, and fails on a value that is not finite or on zeros that training
// does not leave.
results::Check check_weights(const gguf::File& file, Progress& progress);
// The same rule in a fraction of the time: a large tensor is read in full only if a sample of it looks damaged.
results::Check check_weights_briefly(const gguf::File& file);

}  // namespace shohin::soundness
