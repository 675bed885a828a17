#pragma once

#include "harness/parity/parity.h"
#include "text/tokenizer.h"

namespace shohin::parity {

// Holds an engine that is about to serve against the reference, on the built-in text.
results::Check self_check(Engine& engine, const Tokenizer& tokenizer, Progress& progress);

}  // namespace shohin::parity
