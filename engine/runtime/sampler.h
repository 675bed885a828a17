#pragma once

#include <random>

#include "runtime/logits_output.h"

namespace shohin {

struct SamplingOptions {
  double temperature = 0;  // 0 is greedy.
  size_t top_k = 40;       // 0 keeps every token.
  double top_p = 1;
  double min_p = 0;
  uint64_t seed = 0;
};

// Against repeating what is among the last `window` tokens.
struct Penalties {
  double repeat = 1;     // A factor on the logit. It looks at the prompt too, as in llama.cpp.
  double presence = 0;   // These two are subtracted, once
  double frequency = 0;  // and for each time. They look at the reply alone, as at OpenAI.
  size_t window = 64;
};

// The biases and the penalties together, for a LogitsRequest.
std::vector<Adjustment> adjustments_for(std::span<const Adjustment> biases, const Penalties& penalties,
                                        std::span<const Token> prompt, std::span<const Token> reply);

// Applies top-k, top-p, min-p and then the temperature, in llama.cpp's order. A seed gives the same draws everywhere.
class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options);

  // How many candidates pick() needs.
  size_t candidates(size_t vocab_size) const;
  Token pick(std::span<const Candidate> best_first);

 private:
  SamplingOptions options_;
  std::mt19937_64 random_;
};

}  // namespace shohin
