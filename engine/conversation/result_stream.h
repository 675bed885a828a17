#pragma once

#include "conversation/output_processor.h"
#include "platform/stopwatch.h"
#include "scheduler/engine_loop.h"

namespace shohin {

// How far one reply has come. Times are seconds since its request arrived.
struct RequestStats {
  size_t prompt = 0;
  size_t cached = 0;
  size_t prefilled = 0;  // The cached tokens included.
  size_t generated = 0;
  size_t reasoning = 0;  // Among those generated.
  size_t drafted = 0;
  size_t accepted = 0;  // Among those drafted. Each saved a step.
  double begun = 0;
  double first_token = 0;
  double latest = 0;

  double prefill_seconds() const { return (generated > 0 ? first_token : latest) - begun; }
  double decode_seconds() const { return generated > 0 ? latest - first_token : 0; }
  // The first token is the prefill's.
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
  std::vector<ScoredToken> prompt_scores;  // From the prompt's second token on, in a choice's first kTokens.
  Finish finish = Finish::kNotYet;
  std::exception_ptr failure;
};

// The replies to one request while a scheduler makes them. Destroying it cancels those that are not finished.
class ResultStream {
 public:
  // Choices are numbered turn by turn. Throws what EngineLoop::submit does.
  ResultStream(EngineLoop& engine_loop, const Tokenizer& tokenizer,
               std::span<const std::shared_ptr<const TokenizedRequest>> tokenized_requests, size_t choices_per_prompt,
               const Stopwatch& since_arrival);
  ResultStream(const ResultStream&) = delete;
  ResultStream& operator=(const ResultStream&) = delete;
  ~ResultStream();

  // All that has happened since the last call, as soon as there is anything. Empty after `seconds` without.
  std::vector<Update> wait(double seconds);
  // Whether wait() has given every choice's end.
  bool done() const { return unfinished_ == 0; }

 private:
  struct UpdateQueue;
  class StreamedRequest;

  std::shared_ptr<UpdateQueue> queue_;
  size_t unfinished_;
};

}  // namespace shohin
