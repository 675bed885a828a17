#pragma once

#include <exception>
#include <span>
#include <vector>

#include "model/backend.h"

namespace shohin {

// A change to one token's logit. A positive logit is divided by the penalty and a negative one is multiplied by it.
// Then the bias is added.
struct Adjustment {
  Token token = 0;
  float bias = 0;
  float penalty = 1;
};

// Says what the caller wants from a row of logits.
struct LogitsRequest {
  size_t top = 0;  // The number of top candidates to return. 0 asks for the whole row instead.
  // A bit mask of allowed tokens, lowest bit first. Other tokens get minus infinity. An empty mask allows every token.
  std::span<const uint32_t> allowed;
  std::span<const Adjustment> adjustments;  // Sorted by token.
  bool with_log_sum_exp = false;
};

struct LogitsOutput {
  std::vector<float> logits;   // The whole row, if it was asked for.
  std::vector<Candidate> top;  // Otherwise the top candidates, best first, without masked tokens.
  float log_sum_exp = 0;       // Taken over the whole row, if it was asked for.
  float target_logit = 0;      // The logit of the input's target token, before the mask and the adjustments.
  std::exception_ptr failure;  // If this is set, it says why there are no candidates.
};

class NonFiniteLogits : public Error {
 public:
  NonFiniteLogits() : Error("the model gave logits that are not finite; run `shohin check` on it") {}
};

class NoTokenLeft : public Error {
 public:
  NoTokenLeft() : Error("the grammar or schema and the biases leave no token to choose") {}
};

void check_logits_request(const LogitsRequest& logits_request, size_t vocab_size);
// Throws if candidates are requested and a logit is NaN or plus infinity. A whole row is returned without that check.
LogitsOutput select(const Logits& logits, const LogitsRequest& logits_request);
// Selects from a device's top-k candidates. Returns nothing if a token outside them could change the result.
std::optional<LogitsOutput> select(const TopK& top_k, const LogitsRequest& logits_request);

}  // namespace shohin
