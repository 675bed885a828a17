-- Run after results_format_2.sql, this gives a database of format 3. It never changes either.
PRAGMA user_version = 3;
DROP VIEW speeds;
CREATE VIEW speeds AS
  SELECT run_id, started, machine, runtime, shohin_commit, model, placement, check_name, avg(value) AS tokens_a_second,
    count(*) AS repeats, sum(throttled) AS throttled, avg(value) AS tokens_per_second
  FROM measurements WHERE metric IN ('pp', 'tg', 'throughput') AND unit = 'tokens/s' GROUP BY run_id, check_name;
