#pragma once

#include <optional>

#include "runtime/logits_output.h"

namespace shohin {

struct Prompt {
  std::vector<Token> tokens;
  // The positions, in ascending order and before the end, at which later prompts are likely to diverge from this one.
  std::vector<size_t> boundaries;
  bool reuses_cache = true;
  // If set, every prompt token after the first gets a log-probability and this many alternatives.
  std::optional<size_t> scored_top;
};

// The scheduler's view of one sequence to generate. All its functions are called on the scheduler's thread.
class Request {
 public:
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

  virtual const Prompt& prompt() const = 0;
  virtual bool cancelled() const = 0;

  // Called when the request first gets a slot, with the number of prompt tokens that came from the prefix cache.
  virtual void begin(size_t cached) = 0;
  virtual void prefilled(size_t length) = 0;
  // Receives the output that predicts the prompt's token at this position. After a preemption, a position may repeat.
  virtual void score(size_t position, const LogitsOutput& logits_output) = 0;

  // The spans in the result stay valid until take() is called.
  virtual LogitsRequest logits_request() = 0;
  // Returns the tokens to append, which must fit in the context, or none if the reply is finished.
  virtual std::vector<Token> take(const LogitsOutput& logits_output) = 0;
  // Called after the take() calls of a step that verified draft tokens.
  virtual void drafted(size_t /*num_draft*/, size_t /*accepted*/) {}

  // The last call, whether the request finished, was cancelled or failed.
  virtual void end(const std::exception_ptr& failure) = 0;
};

}  // namespace shohin
