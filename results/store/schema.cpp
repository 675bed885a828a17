#include "results/store/schema.h"

#include <array>

namespace shohin::results {
namespace {

constexpr int64_t kApplicationId = 0x53484f48;  // "SHOH"

// Entry i takes a database from format i to format i + 1. A released entry never changes.
constexpr std::array kMigrations = {R"(
CREATE TABLE runs (
  id      INTEGER PRIMARY KEY,
  uid     TEXT NOT NULL UNIQUE,
  started TEXT NOT NULL,
  command TEXT NOT NULL,
  label   TEXT NOT NULL,
  verdict TEXT
);
CREATE TABLE conditions (
  run_id INTEGER NOT NULL REFERENCES runs (id),
  name   TEXT NOT NULL,
  value  TEXT NOT NULL,
  PRIMARY KEY (run_id, name)
) WITHOUT ROWID;
CREATE TABLE checks (
  id       INTEGER PRIMARY KEY,
  run_id   INTEGER NOT NULL REFERENCES runs (id),
  name     TEXT NOT NULL,
  verdict  TEXT NOT NULL,
  reason   TEXT NOT NULL,
  coverage TEXT NOT NULL
);
CREATE INDEX checks_by_run ON checks (run_id);
CREATE TABLE samples (
  id          INTEGER PRIMARY KEY,
  check_id    INTEGER NOT NULL REFERENCES checks (id),
  metric      TEXT NOT NULL,
  subject     TEXT NOT NULL,
  value       REAL,
  unit        TEXT NOT NULL,
  upper_limit REAL
);
CREATE INDEX samples_by_check ON samples (check_id);
)",
                                    R"(
ALTER TABLE samples ADD COLUMN throttled INTEGER NOT NULL DEFAULT 0;
CREATE TABLE transcripts (
  id       INTEGER PRIMARY KEY,
  check_id INTEGER NOT NULL REFERENCES checks (id),
  subject  TEXT NOT NULL,
  text     TEXT NOT NULL
);
CREATE INDEX transcripts_by_check ON transcripts (check_id);
CREATE INDEX runs_by_start ON runs (started);
CREATE VIEW IF NOT EXISTS run_facts AS
  SELECT id AS run_id, uid, started, command, label, verdict AS run_verdict,
    (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'machine.id') AS machine_id,
    coalesce((SELECT value FROM conditions WHERE run_id = runs.id AND name = 'machine.name'),
             (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'machine.host')) AS machine,
    coalesce((SELECT value FROM conditions WHERE run_id = runs.id AND name = 'runtime.name'), 'shohin') AS runtime,
    (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'shohin.commit') AS shohin_commit,
    (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'model.name') AS model,
    (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'model.sha256') AS model_sha256,
    (SELECT value FROM conditions WHERE run_id = runs.id AND name = 'engine.placement') AS placement
  FROM runs;
CREATE VIEW IF NOT EXISTS measurements AS
  SELECT run_facts.*, checks.name AS check_name, checks.verdict, metric, subject, value, unit, upper_limit, throttled
  FROM run_facts JOIN checks USING (run_id) JOIN samples ON samples.check_id = checks.id;
CREATE VIEW IF NOT EXISTS speeds AS
  SELECT run_id, started, machine, runtime, shohin_commit, model, placement, check_name, avg(value) AS tokens_a_second,
    count(*) AS repeats, sum(throttled) AS throttled
  FROM measurements WHERE metric IN ('pp', 'tg', 'throughput') AND unit = 'tokens/s' GROUP BY run_id, check_name;
CREATE VIEW IF NOT EXISTS machines AS
  SELECT machine_id AS id, machine AS name, count(*) AS runs, max(started) AS last_run
  FROM run_facts GROUP BY coalesce(machine_id, machine);
)",
                                    R"(
DROP VIEW IF EXISTS speeds;
CREATE VIEW speeds AS
  SELECT run_id, started, machine, runtime, shohin_commit, model, placement, check_name, avg(value) AS tokens_a_second,
    count(*) AS repeats, sum(throttled) AS throttled, avg(value) AS tokens_per_second
  FROM measurements WHERE metric IN ('pp', 'tg', 'throughput') AND unit = 'tokens/s' GROUP BY run_id, check_name;
)"};

size_t checked_format(Database& database) {
  int64_t owner = 0;
  int64_t version = 0;
  int64_t objects = 0;
  // One statement, so that all three come from the same moment while another job creates the database.
  database.execute("SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version", {},
                   [&](const Database::Row& row) {
                     owner = row.integer(0);
                     version = row.integer(1);
                     objects = row.integer(2);
                   });
  if (owner != kApplicationId && (owner != 0 || version != 0 || objects != 0)) {
    database.fail("it belongs to another program; choose another file with --db");
  }
  if (static_cast<size_t>(version) > kMigrations.size()) {
    database.fail("it has format " + std::to_string(version) + " and this release reads up to " +
                  std::to_string(kMigrations.size()) + "; upgrade Shohin");
  }
  return static_cast<size_t>(version);
}

}  // namespace

void migrate(Database& database) {
  if (checked_format(database) == kMigrations.size()) return;
  database.transaction([&] {
    for (size_t format = checked_format(database); format < kMigrations.size(); ++format) {
      database.script(kMigrations.at(format));
    }
    database.script("PRAGMA application_id = " + std::to_string(kApplicationId));
    database.script("PRAGMA user_version = " + std::to_string(kMigrations.size()));
  });
}

}  // namespace shohin::results
