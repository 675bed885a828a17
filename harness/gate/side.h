#pragma once

#include "harness/subject/subject.h"

namespace shohin::gate {

struct Workload {
  std::string exact_model;  // For parity and tool calls.
  std::string timed_model;
  size_t prompt_tokens = 64;
  size_t output_tokens = 32;
  size_t tools_seconds = 60;
  std::vector<std::string> engine_flags;
  EndpointOptions endpoint;  // For a side that is a URL.
};

struct Measurement {
  std::map<std::string, double> seconds;  // A token, or to the first, by metric.
  std::vector<results::Sample> counts;
  results::Conditions conditions;
  bool throttled = false;
};

// The baseline or the candidate.
class Side {
 public:
  Side() = default;
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  virtual ~Side() = default;

  virtual std::vector<results::Check> exact_checks() = 0;
  virtual Measurement measure() = 0;
};

bool is_url(std::string_view name);
// A URL, or a shohin program, which is started afresh for each measurement.
std::unique_ptr<Side> open_side(const std::string& name, const Workload& workload, Progress& progress);

}  // namespace shohin::gate
