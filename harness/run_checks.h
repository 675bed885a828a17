#pragma once

#include <optional>
#include <string>

#include "harness/parity/parity.h"
#include "harness/speed/bench.h"

namespace shohin {

// What `check`, `verify`, `parity` and `bench` are asked to do. A part that is empty is not run.
struct CheckRequest {
  struct Verification {
    std::string manifest;  // Either of these takes the catalogue's place.
    std::string sha256;
  };

  std::string command;
  std::string model;
  std::string base;       // What the reference reads, if not the model.
  std::string text_file;  // For parity, in place of the built-in text.
  std::string database;
  std::string label;
  EngineOptions engine;
  std::optional<Verification> verify;
  std::optional<parity::Options> parity;
  std::optional<speed::Options> bench;
};

struct Findings {
  results::Run run;
  std::string llama_bench_json;  // If speeds were measured.
};

// Runs the checks in order, storing each as it finishes. Speed is not measured after a failed parity check.
Findings run_checks(const CheckRequest& request, Progress& progress);

// The path given, or else $SHOHIN_DB, or else one in the user's data folder.
std::filesystem::path database_path(const std::string& given);

}  // namespace shohin
