#pragma once

#include "harness/load/requests.h"
#include "harness/record/recorder.h"

namespace shohin::load {

struct Options {
  static constexpr size_t kMaxStreams = 1024;
  static constexpr size_t kMaxRequests = 100'000;

  size_t prompt_tokens = 512;
  size_t output_tokens = 128;
  std::vector<size_t> streams = {1};
  std::vector<double> rates;  // Requests per second, with Poisson arrivals.
  bool sweep = false;         // Doubles the streams until throughput grows by less than 10%.
  size_t requests = 0;        // Requests per level. 0 means four per stream, or sixteen at a rate.
  size_t cached_repeats = 3;
  size_t max_ttft_ms = 2000;  // Only requests within this limit and the next count towards goodput.
  size_t max_tpot_ms = 100;

  // The published method: three prompts of 1,466 tokens, one at a time, with replies of 127.
  void use_three_prompts();
};

// The answers of one level, and how long they took in all.
struct Level {
  std::string name;
  std::vector<Answer> answers;
  double seconds = 0;
};

results::Check summarize(const Level& level, const RequestMaker& maker, const Options& options);
// Summarizes the answers to prompts that were sent a second time, and so should hit the prefix cache.
results::Check summarize_cached(std::span<const Answer> answers, const RequestMaker& maker);

results::Run run(const SubjectOptions& subject, const Options& options, const RunDestination& destination,
                 Progress& progress);

}  // namespace shohin::load
