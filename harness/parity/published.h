#pragma once

#include <span>

#include "harness/checkpoint/published_output.h"
#include "results/run.h"
#include "runtime/engine.h"

namespace shohin::parity {

// Compares the engine with a published output. The published tokens are fed in (teacher forcing), so that one near-tie
// cannot affect the steps after it.
results::Check check_published(Engine& engine, std::span<const Token> prompt,
                               const checkpoint::PublishedOutput& published);

}  // namespace shohin::parity
