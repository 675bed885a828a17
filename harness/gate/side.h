#pragma once

#include "harness/subject/endpoint.h"

namespace shohin::gate {

struct Workload {
  std::string checked_model;  // For parity, the fixed prompts and tool calls.
  std::string timed_model;
  size_t prompt_tokens = 64;
  size_t output_tokens = 32;
  size_t tools_seconds = 60;
  std::vector<std::string> engine_flags;
  EndpointOptions endpoint;

  bool is_timed() const { return prompt_tokens + output_tokens > 0; }
};

struct Measurement {
  std::map<std::string, double> seconds;  // By metric: per token, or to the first token.
  size_t output_tokens = 0;
  std::vector<results::Sample> counts;
  results::Conditions conditions;
  bool throttled = false;
};

// A side crashed, hung or refused to run. For a candidate that is a verdict, and not a mistake of the user's.
class SideFailed : public Error {
 public:
  using Error::Error;
};

// The baseline or the candidate.
class Side {
 public:
  Side() = default;
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  virtual ~Side() = default;

  // The side's build and its checked model, so far as it tells them.
  virtual const results::Conditions& identity() const = 0;
  // Its rows of `shohin parity`. A server has none.
  virtual std::vector<results::Check> parity() = 0;
  // A program serves the checked model for as long as the result lives.
  virtual std::shared_ptr<const Endpoint> serve() = 0;
  // The names of the times that a measurement has to give.
  virtual std::vector<std::string> metrics() const = 0;
  virtual Measurement measure() = 0;
};

bool is_url(std::string_view name);
// Both fail at once if the side cannot be run or does not answer. The workload outlives the side.
std::unique_ptr<Side> open_program(const std::string& path, const Workload& workload, Progress& progress);
std::unique_ptr<Side> open_server(const EndpointOptions& options, const Workload& workload, Progress& progress);

}  // namespace shohin::gate
