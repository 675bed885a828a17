#include "results/store.h"

#include <limits>

#include "results/schema.h"

namespace shohin::results {
namespace {

using Row = Database::Row;

std::filesystem::path with_folder(const std::filesystem::path& path) {
  std::error_code reported_on_opening;
  std::filesystem::create_directories(path.parent_path(), reported_on_opening);
  return path;
}

}  // namespace

Store::Store(const std::filesystem::path& path) : database_(with_folder(path)) { migrate(database_); }

void Store::begin(Run& run) {
  database_.transaction([&] {
    database_.execute(
        "INSERT INTO runs (uid, started, command, label) "
        "VALUES (lower(hex(randomblob(16))), strftime('%Y-%m-%dT%H:%M:%SZ'), ?, ?) RETURNING id, uid, started",
        {run.command, run.label}, [&](const Row& row) {
          run.id = row.integer(0);
          run.uid = row.text(1);
          run.started = row.text(2);
        });
    for (const auto& [name, value] : run.conditions) {
      database_.execute("INSERT INTO conditions VALUES (?, ?, ?)", {run.id, name, value});
    }
  });
}

void Store::add(int64_t run_id, const Check& check) {
  database_.transaction([&] {
    const int64_t check_id = database_.integer(
        "INSERT INTO checks (run_id, name, verdict, reason, coverage) VALUES (?, ?, ?, ?, ?) RETURNING id",
        {run_id, check.name, name_of(check.verdict), check.reason, check.coverage});
    for (const Sample& sample : check.samples) {
      const auto limit = sample.limit ? Database::Parameter(*sample.limit) : nullptr;
      database_.execute(
          "INSERT INTO samples (check_id, metric, subject, value, unit, upper_limit) VALUES (?, ?, ?, ?, ?, ?)",
          {check_id, sample.metric, sample.subject, sample.value, sample.unit, limit});
    }
  });
}

void Store::finish(int64_t run_id, Verdict verdict) {
  database_.execute("UPDATE runs SET verdict = ? WHERE id = ?", {name_of(verdict), run_id});
}

Run Store::load_without_checks(int64_t run_id) {
  Run run;
  database_.execute("SELECT uid, started, command, label, verdict FROM runs WHERE id = ?", {run_id},
                    [&](const Row& row) {
                      run = {run_id, row.text(0), row.text(1), row.text(2), row.text(3)};
                      if (!row.text(4).empty()) run.verdict = verdict_named(row.text(4));
                    });
  if (run.uid.empty()) database_.fail("there is no run " + std::to_string(run_id));
  database_.execute("SELECT name, value FROM conditions WHERE run_id = ?", {run_id},
                    [&](const Row& row) { run.conditions[row.text(0)] = row.text(1); });
  return run;
}

std::vector<Run> Store::list(size_t most) {
  std::vector<Run> runs;
  database_.execute("SELECT id FROM runs ORDER BY id DESC LIMIT ?", {static_cast<int64_t>(most)},
                    [&](const Row& row) { runs.push_back(load_without_checks(row.integer(0))); });
  return runs;
}

Run Store::load(int64_t run_id) {
  Run run = load_without_checks(run_id);
  const auto read_check = [&](const Row& row) {
    Check& check = run.checks.emplace_back(Check{row.text(1), verdict_named(row.text(2)), row.text(3), row.text(4)});
    database_.execute(
        "SELECT metric, subject, value, unit, upper_limit FROM samples WHERE check_id = ? ORDER BY id",
        {row.integer(0)}, [&](const Row& sample) {
          // SQLite stores NaN as NULL.
          const double value = sample.real(2).value_or(std::numeric_limits<double>::quiet_NaN());
          check.samples.push_back({sample.text(0), sample.text(1), value, sample.text(3), sample.real(4)});
        });
  };
  database_.execute("SELECT id, name, verdict, reason, coverage FROM checks WHERE run_id = ? ORDER BY id", {run_id},
                    read_check);
  return run;
}

}  // namespace shohin::results
