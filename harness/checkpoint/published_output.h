#pragma once

#include <string>
#include <vector>

#include "model/backend.h"

namespace shohin::checkpoint {

// What another implementation gave for a checkpoint, with greedy decoding and no template.
struct PublishedOutput {
  std::string source;
  std::string prompt;  // Or else the tokens.
  std::vector<Token> tokens;
  std::vector<Token> continuation;
  std::vector<Candidate> first_step;  // Logits, or log-probabilities.
  bool first_step_is_normalized = false;
};

}  // namespace shohin::checkpoint
