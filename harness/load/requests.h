#pragma once

#include <mutex>
#include <random>

#include "harness/subject/subject.h"

namespace shohin::load {

// Makes requests of a given length for a server whose tokenizer we do not have.
class RequestMaker {
 public:
  // Sends two short requests. They warm the server up, and their `usage` shows how many tokens the template and a word
  // take.
  RequestMaker(const Subject& subject, size_t prompt_tokens, size_t output_tokens);

  // Returns a request with a unique opening, so that a prefix cache can hold no more of it than the template's start.
  Json fresh();

  bool was_cached(const Answer& answer) const { return answer.cached_tokens.value_or(0) > frame_tokens_; }
  bool was_cut(const Answer& answer) const;
  bool is_short(const Answer& answer) const { return answer.output_tokens.value_or(output_tokens_) < output_tokens_; }
  size_t output_tokens() const { return output_tokens_; }

 private:
  Json request(size_t words, size_t output_tokens);

  size_t output_tokens_;
  size_t words_ = 0;
  size_t frame_tokens_ = 0;  // The length of a prompt without the filler words.
  double expected_tokens_ = 0;
  std::mutex mutex_;
  std::mt19937 random_{std::random_device()()};
};

// TPOT: (time of the last chunk - time of the first) / (output tokens - 1).
std::optional<double> time_per_output_token(const Answer& answer);

}  // namespace shohin::load
