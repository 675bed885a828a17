-- A results database of format 1. Every later release must open it whole, so this file never changes.
PRAGMA application_id = 1397247816;
PRAGMA user_version = 1;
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
INSERT INTO runs VALUES (1, '0123456789abcdef0123456789abcdef', '2026-12-25T12:00:00Z', 'check', 'format 1', 'pass');
INSERT INTO conditions VALUES (1, 'model.name', 'mame-Q1_0.gguf'), (1, 'model.bytes', '3057120');
INSERT INTO checks VALUES (1, 1, 'verify', 'pass', 'matches mame-Q1_0.gguf in the catalogue', ''),
                          (2, 1, 'parity.exact', 'pass', 'closest is blk.2.ffn (decode)', 'all 17 blocks');
INSERT INTO samples VALUES (1, 1, 'size', 'mame-Q1_0.gguf', 3057120, 'bytes', NULL),
                           (2, 2, 'output_error', 'blk.2.ffn (decode)', 5e-7, 'relative', 1e-4);
