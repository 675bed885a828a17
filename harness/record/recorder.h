#pragma once

#include "harness/common/progress.h"
#include "results/store/store.h"

namespace shohin {

// The database in which a run is stored, and the run's command and label.
struct RunDestination {
  std::string command;
  std::string database;
  std::string label;

  // The path given, or else $SHOHIN_DB, or else one in the user's data folder.
  std::filesystem::path path() const;
  // Opens the database for reading. It fails if there is none, so that a mistyped path does not create one.
  results::Store open_existing() const;
  // Fails if a run could not be stored, so that this shows before the work and not after it.
  void require_writable() const { results::Store(path()).require_writable(); }
};

// Stores one run, each check as it comes. If the database fails in mid-run, the work goes on so that its results can
// still be shown, and Run::unstored says why. What is missing is tried again with each check and at the end.
class Recorder {
 public:
  Recorder(const RunDestination& destination, results::Conditions conditions, Progress& progress);
  // Resumes a run that was interrupted.
  Recorder(const RunDestination& destination, int64_t run_id, Progress& progress);

  const results::Run& run() const { return run_; }
  void record(results::Check check);
  // Each of the `required` rows that was not recorded makes the run inconclusive.
  results::Run finish(std::span<const std::string> required = {});

 private:
  void store_the_rest();

  results::Store store_;
  results::Run run_;
  size_t stored_checks_ = run_.checks.size();
  Progress& progress_;
};

}  // namespace shohin
