#pragma once

#include "harness/parity/parity.h"
#include "text/tokenizer.h"

namespace shohin::parity {

// A few seconds' worth of checks on an engine that is about to serve: that the model is not plainly dead, that the
// kernels for every batch size agree with the reference, and that the device picks the right top tokens. Gives the
// first row that does not pass, or else the comparison with the reference.
results::Check self_check(Engine& engine, const Tokenizer& tokenizer, Progress& progress);

}  // namespace shohin::parity
