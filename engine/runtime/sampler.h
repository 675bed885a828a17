#pragma once

#include <random>

#include "runtime/prediction.h"

namespace shohin {

struct SamplingOptions {
  double temperature = 0;  // 0 is greedy.
  size_t top_k = 40;       // 0 keeps every token.
  double top_p = 1;
  double min_p = 0;
  uint64_t seed = 0;
};

// Applies top-k, top-p, min-p and then the temperature, in llama.cpp's order. A seed gives the same draws everywhere.
class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options);

  // How many candidates pick() needs.
  size_t candidates(size_t vocabulary) const;
  Token pick(std::span<const Candidate> best_first);

 private:
  SamplingOptions options_;
  std::mt19937_64 random_;
};

}  // namespace shohin
