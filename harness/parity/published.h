#pragma once

#include <span>

#include "results/run.h"
#include "runtime/engine.h"

namespace shohin::parity {

// What another implementation gave for a checkpoint, with greedy decoding and no template.
struct PublishedOutput {
  std::string source;
  std::string prompt;  // Or else the tokens.
  std::vector<Token> tokens;
  std::vector<Token> continuation;
  std::vector<Candidate> first_step;  // Logits, or log-probabilities.
  bool first_step_is_normalized = false;
};

// The published tokens are fed in, so that one near-tie cannot spoil the steps after it.
results::Check check_published(Engine& engine, std::span<const Token> prompt, const PublishedOutput& published);

}  // namespace shohin::parity
