#pragma once

#include "reference/model.h"

namespace shohin::reference {

// A sequence that grows, for generating with the reference.
class Sequence {
 public:
  explicit Sequence(const Model& model) : model_(model), memories_(model.head_sublayer()) {}

  // The logits after the last of them.
  Vector append(std::span<const int32_t> tokens);

 private:
  const Model& model_;
  std::vector<Memory> memories_;  // For each block.
};

}  // namespace shohin::reference
