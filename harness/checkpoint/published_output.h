#pragma once

#include <string>
#include <vector>

#include "model/backend.h"

namespace shohin::checkpoint {

// The output of another implementation for a checkpoint, with greedy decoding and no chat template.
struct PublishedOutput {
  std::string source;
  std::string prompt;  // If this is empty, `tokens` is the prompt.
  std::vector<Token> tokens;
  std::vector<Token> continuation;
  std::vector<Candidate> first_step;  // Logits, or log-probabilities.
  bool first_step_is_normalized = false;
};

}  // namespace shohin::checkpoint
