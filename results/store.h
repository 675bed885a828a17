#pragma once

#include "results/database.h"
#include "results/run.h"

namespace shohin::results {

// A run is stored as it goes, check by check, so one that is interrupted keeps what it had finished.
class Store {
 public:
  // Creates the file and its folder if they are missing.
  explicit Store(const std::filesystem::path& path);

  // Stores the run without its checks, and gives it its id, uid and start time.
  void begin(Run& run);
  void add(int64_t run_id, const Check& check);
  void finish(int64_t run_id, Verdict verdict);

  // The latest first, without their checks.
  std::vector<Run> list(size_t most);
  Run load(int64_t run_id);

 private:
  Run load_without_checks(int64_t run_id);

  Database database_;
};

}  // namespace shohin::results
