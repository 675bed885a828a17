#pragma once

#include <exception>
#include <span>
#include <vector>

#include "model/backend.h"

namespace shohin {

// A positive logit is divided by the penalty and a negative one multiplied. Then the bias is added.
struct Adjustment {
  Token token = 0;
  float bias = 0;
  float penalty = 1;
};

// What to make of a row of logits.
struct LogitsRequest {
  size_t top = 0;  // 0 asks for the whole row.
  // Applied first. A token whose bit is clear (lowest bit first) gets minus infinity; an empty mask allows all.
  std::span<const uint32_t> allowed;
  std::span<const Adjustment> adjustments;  // By ascending token.
  bool with_log_sum_exp = false;
};

struct LogitsOutput {
  std::vector<float> logits;   // If the whole row was asked for,
  std::vector<Candidate> top;  // or else these, best first, without the masked ones,
  float log_sum_exp = 0;       // and this, over the whole row.
  float target_logit = 0;      // Of the request's target, before masks and adjustments.
  std::exception_ptr failure;  // Why there are no candidates.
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
// Choosing from logits that are not finite is an error. A whole row is handed over as it is, for the caller to judge.
LogitsOutput select(const Logits& logits, const LogitsRequest& logits_request);
// The same, or nothing if a token that is not listed could change it.
std::optional<LogitsOutput> select(const TopK& top_k, const LogitsRequest& logits_request);

}  // namespace shohin
