#pragma once

#include <span>

#include "harness/checkpoint/published_output.h"
#include "results/run.h"
#include "runtime/engine.h"

namespace shohin::parity {

// The published tokens are fed in, so that one near-tie cannot spoil the steps after it.
results::Check check_published(Engine& engine, std::span<const Token> prompt,
                               const checkpoint::PublishedOutput& published);

}  // namespace shohin::parity
