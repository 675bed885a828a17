#pragma once

#include "harness/gate/side.h"
#include "harness/record/recorder.h"

namespace shohin::gate {

// The stored gates that speak for this one: those of the same machine, lengths and flags, and of the same server or
// model. A model counts as the same under its hash or under its name, so that a changed file meets the old baseline.
class History {
 public:
  // `identity` is the candidate's. `timed_name` is the name of the timed file if that is not the checked one.
  History(const RunDestination& destination, const Workload& workload, results::Conditions identity,
          std::string timed_name);

  // Each is the latest such run that finished and did not fail.
  std::optional<results::Run> answers_baseline() const;
  std::optional<results::Run> speed_baseline(const std::string& metric) const;
  std::optional<results::Run> calibration() const;
  // Whether this machine has a baseline for anything at all.
  bool has_other_baselines() const;

  // What a run has to store to be found again. `timed` holds the conditions of a measurement, if there was one.
  results::Conditions keys(const results::Conditions& timed) const;

 private:
  std::optional<results::Run> find(const results::Conditions& role, const std::string& check) const;
  std::string machine() const;

  const RunDestination& destination_;
  const Workload& workload_;
  results::Conditions identity_;
  std::string timed_name_;
  std::string settings_;
};

// The file that is timed when the user names no model.
constexpr const char* kDefaultTimedName = "synthetic-4b.gguf";

// The hash of the file whose answers a stored gate checked. Empty if that is not known.
std::string checked_sha256(const results::Run& run);

}  // namespace shohin::gate
