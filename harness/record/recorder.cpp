#include "harness/record/recorder.h"

#include "platform/fail.h"
#include "platform/files.h"
#include "results/evidence.h"

namespace shohin {

std::filesystem::path RunDestination::path() const {
  const std::string chosen = database.empty() ? environment("SHOHIN_DB") : database;
  return chosen.empty() ? user_data_folder() / "shohin" / "results.db" : std::filesystem::path(chosen);
}

results::Store RunDestination::open_existing() const {
  if (!std::filesystem::exists(path()) || std::filesystem::is_empty(path()))
    fail("there is no results database at {}", path().string());
  return results::Store(path());
}

Recorder::Recorder(const RunDestination& destination, results::Conditions conditions, Progress& progress)
    : store_(destination.path()),
      run_{.command = destination.command, .label = destination.label, .conditions = std::move(conditions)},
      progress_(progress) {
  store_.begin(run_);
}

Recorder::Recorder(const RunDestination& destination, int64_t run_id, Progress& progress)
    : store_(destination.path()), run_(store_.load(run_id)), progress_(progress) {}

void Recorder::record(results::Check check) {
  const bool is_figure = check.name.starts_with("bench.") || check.name.starts_with("load.");
  progress_.say(fmt::format("{}: {}", check.name, is_figure ? check.reason : results::shown_verdict(check)));
  run_.checks.push_back(std::move(check));
  store_the_rest();
}

results::Run Recorder::finish(std::span<const std::string> required) {
  for (results::Check& check : results::missing_evidence(run_.checks, required)) record(std::move(check));
  run_.verdict = results::overall_verdict(run_.checks);
  store_the_rest();
  return std::move(run_);
}

void Recorder::store_the_rest() {
  try {
    for (; stored_checks_ < run_.checks.size(); ++stored_checks_) store_.add(run_.id, run_.checks[stored_checks_]);
    if (run_.verdict) store_.finish(run_.id, *run_.verdict);
    run_.unstored.clear();
  } catch (const std::runtime_error& error) {
    if (run_.unstored.empty()) progress_.say(fmt::format("continuing without storing: {}", error.what()));
    run_.unstored = error.what();
  }
}

}  // namespace shohin
