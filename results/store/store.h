#pragma once

#include "results/run.h"
#include "results/store/database.h"

namespace shohin::results {

// A run is stored as it goes, check by check, so one that is interrupted keeps what it had finished.
class Store {
 public:
  struct Absorbed {
    size_t added = 0;
    size_t extended = 0;  // Runs that were stored unfinished and have now gained checks or a verdict.
    size_t known = 0;
  };

  // Creates the file and its folder if they are missing.
  explicit Store(const std::filesystem::path& path);

  // Makes a write that changes nothing, and throws if that is not possible.
  void require_writable();

  // Stores the run without its checks, and gives it its id, uid and start time.
  void begin(Run& run);
  void add(int64_t run_id, const Check& check);
  void finish(int64_t run_id, Verdict verdict);

  // Adds runs that already have uids, in one transaction, and sets their ids in this database.
  Absorbed absorb(std::span<Run> runs);
  // Like absorb(), for all runs of another database of any format version. That database is not changed.
  Absorbed merge(const std::filesystem::path& other);

  // The latest first, without their checks.
  std::vector<Run> list(size_t max_count);
  Run load(int64_t run_id);
  // The ids of the latest runs that have these conditions, and this command unless it is empty; oldest first.
  std::vector<int64_t> find(std::string_view command, const Conditions& conditions, size_t max_count = INT64_MAX);

 private:
  explicit Store(Database database);

  Run read_run(int64_t run_id, bool with_checks);
  void read_conditions(Run& run);
  void read_checks(Run& run);
  void insert_run(Run& run);
  void insert_check(int64_t run_id, const Check& check);
  void absorb_one(Run& run, Absorbed& counts);

  Database database_;
};

}  // namespace shohin::results
