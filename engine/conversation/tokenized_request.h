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
  size_t max_tokens = kUnlimited;  // Includes the reasoning tokens.
  std::vector<std::string> stops;
  bool ignore_eos = false;
  std::optional<size_t> top_logprobs;  // If set, the answer's tokens get log-probabilities and this many alternatives.
  size_t reasoning_budget = kUnlimited;
  // If this is false, the budget is lowered where necessary to leave part of max_tokens for the answer.
  bool exact_budget = false;
};

// A tokenized prompt and everything that controls its replies. The limits already take the context size into account.
struct TokenizedRequest {
  Prompt prompt;
  ReplyOptions options;
  ReplyParser::Start start = ReplyParser::Start::kAnswer;
  std::vector<Tool> tools;  // The tools that a reply may call.
  std::shared_ptr<const Grammar> grammar;
};

}  // namespace shohin
