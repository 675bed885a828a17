#pragma once

#include <optional>

#include "runtime/logits_output.h"

namespace shohin {

struct Prompt {
  std::vector<Token> tokens;
  // Ascending lengths at which later prompts are likely to part from this one. Each is below the whole length.
  std::vector<size_t> boundaries;
  bool reuses_cache = true;
  // If set, every token after the first is scored, with this many candidates beside it.
  std::optional<size_t> scored_top;
};

// One sequence to continue, as the scheduler sees it. Its functions are called on the scheduler's thread.
class Request {
 public:
  Request() = default;
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

  virtual const Prompt& prompt() const = 0;
  virtual bool cancelled() const = 0;

  // The job has a slot for the first time, and these tokens of its prompt came from the cache.
  virtual void begin(size_t cached) = 0;
  virtual void prefilled(size_t length) = 0;
  // The prediction whose target is the prompt's token at this position. It may come twice.
  virtual void score(size_t position, const LogitsOutput& logits_output) = 0;

  // Good until take().
  virtual LogitsRequest logits_request() = 0;
  // Gives the tokens to append, or none if the reply is over. They stay within the context.
  virtual std::vector<Token> take(const LogitsOutput& logits_output) = 0;
  // After the calls of take() for a step that ran guessed tokens.
  virtual void drafted(size_t /*num_draft*/, size_t /*accepted*/) {}

  // The last call, whether the job finished, was cancelled or failed.
  virtual void end(const std::exception_ptr& failure) = 0;
};

}  // namespace shohin
