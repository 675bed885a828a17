#pragma once

#include "conversation/output_processor.h"
#include "platform/stopwatch.h"
#include "scheduler/engine_loop.h"

namespace shohin {

// The progress of one reply. Times are in seconds since the request arrived.
struct RequestStats {
  size_t prompt = 0;
  size_t cached = 0;
  size_t prefilled = 0;  // Includes the cached tokens.
  size_t generated = 0;
  size_t reasoning = 0;  // The generated tokens that were reasoning.
  size_t drafted = 0;
  size_t accepted = 0;  // The draft tokens that were accepted.
  double begun = 0;
  double first_token = 0;
  double latest = 0;

  double prefill_seconds() const { return (generated > 0 ? first_token : latest) - begun; }
  double decode_seconds() const { return generated > 0 ? latest - first_token : 0; }
  // Returns tokens per second, leaving out the first token, which the prefill produces.
  double decode_rate() const {
    return decode_seconds() > 0 ? static_cast<double>(generated - 1) / decode_seconds() : 0;
  }
};

struct Update {
  enum class Kind : uint8_t { kPrefill, kTokens, kFailure };

  Kind kind = Kind::kPrefill;
  size_t choice = 0;
  RequestStats stats;
  Delta delta;
  // The scores of the prompt's tokens from the second on. They come with a choice's first kTokens update.
  std::vector<ScoredToken> prompt_scores;
  Finish finish = Finish::kNotYet;
  std::exception_ptr failure;
};

// Submits a request's choices to the engine loop, and delivers their updates to the calling thread. Destroying it
// cancels the choices that have not finished.
class ResultStream {
 public:
  // Choices are numbered consecutively, prompt by prompt. Throws whatever EngineLoop::submit throws.
  ResultStream(EngineLoop& engine_loop, const Tokenizer& tokenizer,
               std::span<const std::shared_ptr<const TokenizedRequest>> tokenized_requests, size_t choices_per_prompt,
               const Stopwatch& since_arrival);
  ResultStream(const ResultStream&) = delete;
  ResultStream& operator=(const ResultStream&) = delete;
  ~ResultStream();

  // Returns all updates since the last call, as soon as there is one. Returns none if `seconds` pass without one.
  std::vector<Update> wait(double seconds);
  // Whether wait() has returned the last update of every choice.
  bool done() const { return unfinished_ == 0; }

 private:
  struct UpdateQueue;
  class StreamedRequest;

  std::shared_ptr<UpdateQueue> queue_;
  size_t unfinished_;
};

}  // namespace shohin
