#pragma once

#include "results/run.h"
#include "runtime/engine.h"

namespace shohin::parity {

// The row parity.top_k. A server samples from the top tokens that the device picks, and seldom reads a whole row of
// logits. This runs the same tokens once for whole rows and once for each of several values of k, and compares the
// device's tokens, logits and log-sum-exp with a plain sort of the row. It uses the first slot, and leaves it empty.
results::Check check_top_k(Engine& engine, std::span<const Token> text, std::span<const size_t> k_values);

// Runs check_top_k() for several values of k. Some loops of the kernel repeat only for a large vocabulary, so if the
// model's is smaller than Bonsai 27B's, a tiny synthetic model with that vocabulary is checked too, on the same device.
results::Check check_top_k_at_full_vocab(Engine& engine, const EngineOptions& options, std::span<const Token> text);

}  // namespace shohin::parity
