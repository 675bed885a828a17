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

// Penalties for repeating any of the last `window` tokens.
struct Penalties {
  double repeat = 1;     // Scales the logit. As in llama.cpp, it also counts the prompt's tokens.
  double presence = 0;   // Subtracted once if the token has occurred. As in OpenAI's API, only the reply counts.
  double frequency = 0;  // Subtracted for each occurrence in the reply.
  size_t window = 64;
};

// Combines the biases and the penalties into the adjustments of a LogitsRequest.
std::vector<Adjustment> adjustments_for(std::span<const Adjustment> biases, const Penalties& penalties,
                                        std::span<const Token> prompt, std::span<const Token> reply);

// Applies top-k, top-p, min-p and then the temperature, in llama.cpp's order. A seed gives the same random numbers on
// every platform.
class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options);

  // The number of top candidates that pick() needs.
  size_t candidates(size_t vocab_size) const;
  Token pick(std::span<const Candidate> best_first);

 private:
  SamplingOptions options_;
  std::mt19937_64 random_;
};

}  // namespace shohin
