-- Run after results_format_1.sql, this gives a database of format 2. It never changes either.
PRAGMA user_version = 2;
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
UPDATE samples SET throttled = 1 WHERE id = 2;
INSERT INTO transcripts VALUES (1, 2, 'a trial', '{"why":"so"}');
