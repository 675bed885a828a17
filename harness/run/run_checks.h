#pragma once

#include <optional>
#include <string>

#include "harness/checkpoint/expectation.h"
#include "harness/parity/extended.h"
#include "harness/parity/parity.h"
#include "harness/speed/bench.h"
#include "harness/tools/tools.h"

namespace shohin {

// What `check`, `verify`, `parity` and `bench` are asked to do. A part that is empty is not run.
struct CheckRequest {
  RunDestination destination;
  std::string model;
  std::string base;       // The file that the reference runs. If empty, it runs the model.
  std::string text_file;  // For parity, in place of the built-in text.
  EngineOptions engine;
  std::optional<checkpoint::Pin> verify;
  std::optional<parity::Options> parity;
  parity::ExtendedOptions extended;  // If any of these is requested, it replaces the usual parity checks.
  std::optional<tools::Options> tools;
  std::optional<speed::Options> bench;
  bool is_full_check = false;  // If set, perplexity is judged too, and skipped tool calls get a row.
};

struct Findings {
  results::Run run;
  std::string profiles;
  std::string llama_bench_json;  // If speeds were measured.
};

// Runs the checks in order, storing each as it finishes. Speed is not measured after a failed check of parity or tool
// calls.
Findings run_checks(const CheckRequest& request, Progress& progress);

}  // namespace shohin
