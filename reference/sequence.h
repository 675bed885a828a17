#pragma once

#include "reference/model.h"

namespace shohin::reference {

// A sequence that keeps its KV cache and recurrent state between calls, for generating text with the reference.
class Sequence {
 public:
  explicit Sequence(const Model& model) : model_(model), memories_(model.head_sublayer()) {}

  // Appends the tokens, and returns the logits that follow the last one.
  Vector append(std::span<const int32_t> tokens);

 private:
  const Model& model_;
  std::vector<Memory> memories_;  // One per sublayer.
};

}  // namespace shohin::reference
