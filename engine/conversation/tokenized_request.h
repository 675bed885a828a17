#pragma once

#include <limits>

#include "runtime/sampler.h"
#include "scheduler/request.h"
#include "text/grammar.h"
#include "text/reply_parser.h"

namespace shohin {

constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();

struct ReplyOptions {
  SamplingOptions sampling;
  Penalties penalties;
  std::vector<Adjustment> biases;
  size_t max_tokens = kUnlimited;  // Reasoning included.
  std::vector<std::string> stops;
  bool ignore_eos = false;
  std::optional<size_t> top_logprobs;  // If set, the answer's tokens are scored.
  size_t reasoning_budget = kUnlimited;
  // Otherwise the reasoning also leaves a share of max_tokens to the answer.
  bool exact_budget = false;
};

// A prompt and all that governs the replies to it. Its limits already allow for the context.
struct TokenizedRequest {
  Prompt prompt;
  ReplyOptions options;
  ReplyParser::Start start = ReplyParser::Start::kAnswer;
  std::vector<Tool> tools;  // Those that a reply may call.
  std::shared_ptr<const Grammar> grammar;
};

}  // namespace shohin
