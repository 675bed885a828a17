#pragma once

#include "harness/common/progress.h"
#include "results/store/store.h"

namespace shohin {

// Where a run goes, and under what name.
struct RunDestination {
  std::string command;
  std::string database;
  std::string label;

  // The path given, or else $SHOHIN_DB, or else one in the user's data folder.
  std::filesystem::path path() const;
  // For reading, which must not make a database out of a mistyped path.
  results::Store open_existing() const;
};

// Stores one run, each check as it comes. If the database fails in mid-run, the work goes on so that its results can
// still be shown, and Run::unstored says why. What is missing is tried again with each check and at the end.
class Recorder {
 public:
  Recorder(const RunDestination& destination, results::Conditions conditions, Progress& progress);
  // Goes on with a run that was interrupted.
  Recorder(const RunDestination& destination, int64_t run_id, Progress& progress);

  const results::Run& run() const { return run_; }
  void record(results::Check check);
  results::Run finish();

 private:
  void store_the_rest();

  results::Store store_;
  results::Run run_;
  size_t stored_checks_ = run_.checks.size();
  Progress& progress_;
};

}  // namespace shohin
