#include "harness/lab/lab.h"

#include <fmt/format.h>

#include <thread>

#include "harness/record/child_run.h"
#include "harness/record/conditions.h"
#include "harness/sensors/sensors.h"
#include "harness/subject/endpoint.h"
#include "platform/machine.h"
#include "platform/stop_signals.h"
#include "platform/strings.h"

namespace shohin::lab {
namespace {

using results::Verdict;

constexpr double kMaxCoolingSeconds = 1800;

class Interrupted : public Error {
 public:
  explicit Interrupted(const std::string& cause = "interrupted")
      : Error(cause + "; run the same command again to resume") {}
};

// Summarizes a run in one line: a benchmark's rates, or else the check that decided the verdict.
std::string summarize_run(const results::Run& run, Verdict verdict) {
  std::vector<std::string> rates;
  for (const results::Check& check : run.checks) {
    if (check.name.starts_with("bench.pp") || check.name.starts_with("bench.tg"))
      rates.push_back(fmt::format("{}: {}", check.name, check.reason));
  }
  if (verdict == Verdict::kPass && !rates.empty()) return fmt::format("{}", fmt::join(rates, "; "));
  const results::Check& shown = run.deciding_check() != nullptr ? *run.deciding_check() : run.checks.front();
  return fmt::format("{}: {}", shown.name, shown.reason);
}

class LabRun {
 public:
  LabRun(const SuiteFile& suite, const RunDestination& destination, Progress& progress)
      : suite_(suite), destination_(destination), progress_(progress) {}

  void require_conditions() const {
    const results::Conditions now = Sensors().conditions();
    const auto require = [&](bool holds, std::string_view what, const char* condition) {
      if (!holds)
        fail("the suite requires {}, and {} is {}; correct that and run it again", what, condition, now.at(condition));
    };
    require(suite_.power_mode.empty() || lowercase(now.at("power.mode")) == lowercase(suite_.power_mode),
            "the power mode " + suite_.power_mode, "power.mode");
    require(!suite_.needs_mains || now.at("power.source") == "mains", "mains power", "power.source");
    require(!suite_.below_celsius || now.at("machine.celsius") != results::kUnknown, "a temperature",
            "machine.celsius");
  }

  void cool_down(bool after_an_entry) const {
    if (after_an_entry) wait(suite_.cool_down_seconds, [] { return false; });
    const Sensors sensors;
    if (!suite_.below_celsius || wait(kMaxCoolingSeconds, [&] { return sensors.celsius() < suite_.below_celsius; }))
      return;
    fail("the machine did not cool to {} degrees within {} s", *suite_.below_celsius, kMaxCoolingSeconds);
  }

  // Runs one entry. If it cannot be run, the error becomes an inconclusive result.
  results::Check attempt(const Entry& entry) const {
    results::Check check{"lab." + entry.name, Verdict::kInconclusive};
    try {
      const OutsideServer server(entry.server.value_or(Entry::Server{}), *this);
      Words command = {machine::own_program()};
      command.insert(command.end(), entry.arguments.begin(), entry.arguments.end());
      command.insert(command.end(), {"--json", "--db", destination_.path().string(), "--label",
                                     destination_.label.empty() ? suite_.name : destination_.label});
      Process child(command);
      wait(suite_.entry_seconds, [&] {
        relay_progress(child, "lab", progress_);
        return child.wait(0).has_value();
      });
      const std::optional<results::Run> printed = run_printed_by(child);
      if (!printed) fail("not done: {}", child.describe_ending());
      const results::Run& run = *printed;
      check.verdict = results::overall_verdict(run.checks);
      // An entry's samples are printed nowhere, so it has to be done again.
      if (!run.unstored.empty()) throw Interrupted(run.unstored);
      check.reason = summarize_run(run, check.verdict);
      check.coverage = fmt::format("run {}, uid {}", run.id, run.uid);
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& error) {
      check.reason = error.what();
    }
    return check;
  }

 private:
  // Another runtime's server. If it has a start command, it runs for the lifetime of this object.
  class OutsideServer {
   public:
    OutsideServer(Entry::Server commands, const LabRun& lab) : commands_(std::move(commands)) {
      if (commands_.start.empty()) return;
      const Endpoint endpoint(commands_.url, "");
      if (endpoint.ready()) fail("not done: something answers at {} before its start command", commands_.url);
      process_.emplace(commands_.start, true);
      try {
        // A command may also start the server in the background and end.
        const auto has_failed = [this] { return process_->wait(0) && process_->wait(0)->code != 0; };
        lab.wait(lab.suite_.start_seconds, [&] { return has_failed() || endpoint.ready(); });
        if (!endpoint.ready()) fail("the server did not come up: {}", process_->describe_ending());
      } catch (const Error&) {
        stop();
        throw;
      }
    }
    OutsideServer(const OutsideServer&) = delete;
    OutsideServer& operator=(const OutsideServer&) = delete;
    ~OutsideServer() { stop(); }

   private:
    void stop() noexcept {
      try {
        if (process_ && !commands_.stop.empty()) Process(commands_.stop).wait(120);
      } catch (const std::exception& error) {
        std::fputs(error.what(), stderr);
      }
      process_.reset();
    }

    Entry::Server commands_;
    std::optional<Process> process_;
  };

  // Polls `happened`, and returns whether it became true within `seconds`.
  bool wait(double seconds, const std::function<bool()>& happened) const {
    for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
      const bool done = happened();
      if (signals_.count() > 0) throw Interrupted();
      if (done || watch.seconds() >= seconds) return done;
      if (watch.seconds() > 30 && static_cast<int>(watch.seconds()) % 30 == 0)
        progress_.tick(fmt::format("lab: {:.0f} s so far", watch.seconds()));
    }
  }

  const SuiteFile& suite_;
  const RunDestination& destination_;
  Progress& progress_;
  StopSignals signals_;
};

int64_t unfinished_run(const RunDestination& destination, const results::Conditions& conditions) {
  results::Store store(destination.path());
  // Entries that another build ran say nothing about this one.
  results::Conditions same;
  for (const char* name : {"lab.suite_sha256", "machine.id", "shohin.commit"}) same[name] = conditions.at(name);
  const auto ids = store.find("lab", same, 1);
  return !ids.empty() && !store.load(ids.front()).verdict ? ids.front() : 0;
}

}  // namespace

results::Run run(const SuiteFile& suite, bool restart, const RunDestination& destination, Progress& progress) {
  const LabRun lab(suite, destination, progress);
  lab.require_conditions();
  results::Conditions conditions = machine_conditions();
  conditions.insert(
      {{"lab.suite", suite.name}, {"lab.suite_sha256", suite.sha256}, {"shohin.commit", std::string(commit())}});
  destination.require_writable();
  // Two starts would disturb each other's timings, and both would add their rows to one run.
  FileHandle lock(fmt::format("{}.lab-{}.lock", std::filesystem::canonical(destination.path()).string(),
                              conditions.at("machine.id")),
                  FileHandle::Mode::kAppend);
  if (!lock.try_lock())
    fail("another lab run on this machine is using {}; wait for it or stop it", destination.path().string());
  const int64_t earlier = restart ? 0 : unfinished_run(destination, conditions);
  Recorder recorder =
      earlier != 0 ? Recorder(destination, earlier, progress) : Recorder(destination, conditions, progress);
  const size_t done = recorder.run().checks.size();
  if (earlier != 0) progress.say(fmt::format("lab: resuming run {}, of which {} entries are done", earlier, done));
  std::vector<std::string> required;
  for (size_t i = 0; i < suite.entries.size(); ++i) {
    if (recorder.run().find(required.emplace_back("lab." + suite.entries[i].name)) != nullptr) continue;
    progress.say(fmt::format("lab: entry {} of {}, {}", i + 1, suite.entries.size(), suite.entries[i].name));
    lab.cool_down(recorder.run().checks.size() > done);
    lab.require_conditions();
    recorder.record(lab.attempt(suite.entries[i]));
    if (!recorder.run().unstored.empty()) throw Interrupted(recorder.run().unstored);
  }
  return recorder.finish(required);
}

}  // namespace shohin::lab
