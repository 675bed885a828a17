#include "results/store/store.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "results/store/schema.h"

namespace shohin::results {
namespace {

using Row = Database::Row;

std::filesystem::path with_folder(const std::filesystem::path& path) {
  std::error_code reported_on_opening;
  std::filesystem::create_directories(path.parent_path(), reported_on_opening);
  return path;
}

size_t rows_of(const Run& run) {
  size_t rows = 1 + run.conditions.size();
  for (const Check& check : run.checks) rows += 1 + check.samples.size() + check.transcripts.size();
  return rows;
}

}  // namespace

Store::Store(const std::filesystem::path& path) : Store(Database(with_folder(path))) {}

Store::Store(Database database) : database_(std::move(database)) { migrate(database_); }

void Store::require_writable() {
  database_.transaction([this] {
    database_.script("PRAGMA user_version = " + std::to_string(database_.integer("PRAGMA user_version")));
  });
}

void Store::insert_run(Run& run) {
  database_.execute(
      "INSERT INTO runs (uid, started, command, label) VALUES (coalesce(nullif(?, ''), lower(hex(randomblob(16)))), "
      "coalesce(nullif(?, ''), strftime('%Y-%m-%dT%H:%M:%SZ')), ?, ?) RETURNING id, uid, started",
      {run.uid, run.started, run.command, run.label}, [&](const Row& row) {
        run.id = row.integer(0);
        run.uid = row.text(1);
        run.started = row.text(2);
      });
  for (const auto& [name, value] : run.conditions) {
    database_.execute("INSERT INTO conditions VALUES (?, ?, ?)", {run.id, name, value});
  }
}

void Store::insert_check(int64_t run_id, const Check& check) {
  const int64_t check_id =
      database_.insert("INSERT INTO checks (run_id, name, verdict, reason, coverage) VALUES (?, ?, ?, ?, ?)",
                       {run_id, check.name, name_of(check.verdict), check.reason, check.coverage});
  for (const Sample& sample : check.samples) {
    const auto limit = sample.limit ? Database::Parameter(*sample.limit) : nullptr;
    database_.execute(
        "INSERT INTO samples (check_id, metric, subject, value, unit, upper_limit, throttled) VALUES (?, ?, ?, ?, ?, "
        "?, ?)",
        {check_id, sample.metric, sample.subject, sample.value, sample.unit, limit, int64_t{sample.throttled}});
  }
  for (const Transcript& transcript : check.transcripts) {
    database_.execute("INSERT INTO transcripts (check_id, subject, text) VALUES (?, ?, ?)",
                      {check_id, transcript.subject, transcript.text});
  }
}

void Store::begin(Run& run) {
  database_.transaction([&] { insert_run(run); });
}

void Store::add(int64_t run_id, const Check& check) {
  database_.transaction([&] { insert_check(run_id, check); });
}

// A run only ever gains checks, and then its verdict.
void Store::absorb_one(Run& run, Absorbed& counts) {
  run.id = database_.integer("SELECT id FROM runs WHERE uid = ?", {run.uid});
  const bool is_new = run.id == 0;
  if (is_new) insert_run(run);
  const auto stored = static_cast<size_t>(database_.integer("SELECT count(*) FROM checks WHERE run_id = ?", {run.id}));
  for (size_t i = stored; i < run.checks.size(); ++i) insert_check(run.id, run.checks[i]);
  const bool ends = run.verdict && database_.integer("SELECT verdict IS NULL FROM runs WHERE id = ?", {run.id}) != 0;
  if (ends) finish(run.id, *run.verdict);
  ++(is_new ? counts.added : ends || stored < run.checks.size() ? counts.extended : counts.known);
}

Store::Absorbed Store::absorb(std::span<Run> runs) {
  Absorbed counts;
  database_.transaction([&] {
    for (Run& run : runs) absorb_one(run, counts);
  });
  return counts;
}

// In transactions that are short enough not to keep other jobs waiting, and long enough to be worth a wait for the
// disk.
Store::Absorbed Store::merge(const std::filesystem::path& other) {
  constexpr size_t kRowsAtOnce = 50'000;
  Store source(Database::copy_of(other));
  const std::vector<int64_t> ids = source.find("", {});
  Absorbed counts;
  for (auto id = ids.begin(); id != ids.end();) {
    std::vector<Run> runs;
    for (size_t rows = 0; rows < kRowsAtOnce && id != ids.end(); ++id)
      rows += rows_of(runs.emplace_back(source.load(*id)));
    database_.transaction([&] {
      for (Run& run : runs) absorb_one(run, counts);
    });
  }
  return counts;
}

std::vector<int64_t> Store::find(std::string_view command, const Conditions& conditions, size_t max_count) {
  const std::string wanted = nlohmann::json(conditions).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::vector<int64_t> ids;
  database_.execute(
      "SELECT id FROM runs WHERE ?1 IN ('', command) AND NOT EXISTS (SELECT 1 FROM json_each(?2) AS wanted WHERE "
      "wanted.value IS NOT "
      "(SELECT value FROM conditions WHERE run_id = runs.id AND name = wanted.key)) ORDER BY started DESC, id DESC "
      "LIMIT ?3",
      {command, wanted, static_cast<int64_t>(max_count)}, [&](const Row& row) { ids.push_back(row.integer(0)); });
  std::ranges::reverse(ids);
  return ids;
}

void Store::finish(int64_t run_id, Verdict verdict) {
  database_.execute("UPDATE runs SET verdict = ? WHERE id = ?", {name_of(verdict), run_id});
}

// The other statements run inside the first, so that the file is locked once and all of them see the same moment.
Run Store::read_run(int64_t run_id, bool with_checks) {
  Run run;
  database_.execute("SELECT uid, started, command, label, verdict FROM runs WHERE id = ?", {run_id},
                    [&](const Row& row) {
                      run = {run_id, row.text(0), row.text(1), row.text(2), row.text(3)};
                      if (!row.text(4).empty()) run.verdict = verdict_named(row.text(4));
                      read_conditions(run);
                      if (with_checks) read_checks(run);
                    });
  if (run.uid.empty()) database_.fail("there is no run " + std::to_string(run_id));
  return run;
}

void Store::read_conditions(Run& run) {
  database_.execute("SELECT name, value FROM conditions WHERE run_id = ?", {run.id}, [&](const Row& row) {
    run.conditions.emplace_hint(run.conditions.end(), row.text(0), row.text(1));
  });
}

void Store::read_checks(Run& run) {
  const auto read_check = [&](const Row& row) {
    Check& check = run.checks.emplace_back(Check{row.text(1), verdict_named(row.text(2)), row.text(3), row.text(4)});
    database_.execute(
        "SELECT metric, subject, value, unit, upper_limit, throttled FROM samples WHERE check_id = ? ORDER BY id",
        {row.integer(0)}, [&](const Row& sample) {
          // SQLite stores NaN as NULL.
          const double value = sample.real(2).value_or(std::numeric_limits<double>::quiet_NaN());
          check.samples.push_back(
              {sample.text(0), sample.text(1), value, sample.text(3), sample.real(4), sample.integer(5) != 0});
        });
    database_.execute("SELECT subject, text FROM transcripts WHERE check_id = ? ORDER BY id", {row.integer(0)},
                      [&](const Row& kept) { check.transcripts.push_back({kept.text(0), kept.text(1)}); });
  };
  database_.execute("SELECT id, name, verdict, reason, coverage FROM checks WHERE run_id = ? ORDER BY id", {run.id},
                    read_check);
}

std::vector<Run> Store::list(size_t max_count) {
  std::vector<Run> runs;
  database_.execute("SELECT id FROM runs ORDER BY id DESC LIMIT ?", {static_cast<int64_t>(max_count)},
                    [&](const Row& row) { runs.push_back(read_run(row.integer(0), false)); });
  return runs;
}

Run Store::load(int64_t run_id) { return read_run(run_id, true); }

}  // namespace shohin::results
