// A side that is a shohin program of this or an earlier release. It is started afresh for each step.
#include <cmath>

#include "harness/gate/side.h"
#include "harness/record/child_run.h"
#include "platform/temporary_folder.h"
#include "results/evidence.h"
#include "server/protocol/parsed_request.h"

namespace shohin::gate {
namespace {

using Command = std::vector<std::string>;

constexpr double kMaxChildSeconds = 4 * 3600;
constexpr double kSecondsPerLook = 10;
constexpr int kBadInputCode = 2;

// `parity` and `bench` take these flags, and `serve` does not.
Command flags_for_serving(const Command& flags) {
  Command kept;
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::string name = flags[i].substr(0, flags[i].find('='));
    if (name != "-d" && name != "--n-depth" && name != "--label") {
      kept.push_back(flags[i]);
    } else if (name == flags[i]) {
      ++i;
    }
  }
  return kept;
}

class ProgramSide final : public Side {
 public:
  ProgramSide(std::string program, const Workload& workload, Progress& progress)
      : program_(std::move(program)), workload_(workload), progress_(progress) {
    identity_ = run({"verify", "-m", workload_.checked_model}, {}).conditions;
  }

  const results::Conditions& identity() const override { return identity_; }

  std::vector<results::Check> parity() override {
    results::Run parity = run({"parity", "-m", workload_.checked_model}, workload_.engine_flags);
    require_checked_model(parity.conditions);
    if (results::overall_verdict(parity.checks) == results::Verdict::kFail) return std::move(parity.checks);
    for (const char* name : {"parity.blocks", "parity.exact", "parity.logits"}) {
      if (parity.find(name) == nullptr || parity.find(name)->verdict == results::Verdict::kSkipped)
        throw SideFailed(fmt::format("{} parity gave no verdict for {}", program_, name));
    }
    return std::move(parity.checks);
  }

  std::shared_ptr<const Endpoint> serve() override {
    struct Serving {
      explicit Serving(const Command& command) : process(command) {}
      Process process;
      std::optional<Endpoint> endpoint;
    };
    EndpointOptions options{.key = server::new_id(""), .silence_seconds = workload_.endpoint.silence_seconds};
    Command command = {program_, "serve", "-m", workload_.checked_model};
    std::ranges::copy(flags_for_serving(workload_.engine_flags), std::back_inserter(command));
    command.insert(command.end(),
                   {"--host", "127.0.0.1", "--port", "0", "--api-key", options.key, "--drain-timeout", "0", "--json"});
    const auto serving = std::make_shared<Serving>(command);
    Process& child = serving->process;
    for (const Stopwatch watch; options.url.empty(); relay_progress(child, "gate", progress_)) {
      if (child.wait(0.02) || watch.seconds() > static_cast<double>(options.silence_seconds)) fail_with(child, "serve");
      options.url = text_member(try_parse_json(child.output()).value_or(Json()), "url");
    }
    serving->endpoint.emplace(options, progress_);
    require_checked_model(serving->endpoint->conditions);
    // The port of a server that lives for one step says nothing about the side.
    std::erase_if(serving->endpoint->conditions, [](const auto& condition) {
      return condition.first.starts_with("server.") || condition.second == results::kUnknown;
    });
    return {serving, &*serving->endpoint};
  }

  std::vector<std::string> metrics() const override {
    std::vector<std::string> names;
    if (workload_.prompt_tokens > 0) names.emplace_back("pp");
    if (workload_.output_tokens > 0) names.emplace_back("tg");
    return names;
  }

  Measurement measure() override {
    results::Run bench = run({"bench", "-m", workload_.timed_model, "-r", "1", "-p",
                              std::to_string(workload_.prompt_tokens), "-n", std::to_string(workload_.output_tokens)},
                             workload_.engine_flags);
    if (workload_.timed_model == workload_.checked_model) require_checked_model(bench.conditions);
    Measurement measurement{.conditions = std::move(bench.conditions)};
    for (const results::Check& check : bench.checks) {
      if (check.name == "bench.counts") measurement.counts = check.samples;
      for (const results::Sample& sample : check.samples) {
        if ((sample.metric == "pp" || sample.metric == "tg") && std::isfinite(sample.value) && sample.value > 0)
          measurement.seconds[sample.metric] = 1 / sample.value;
        measurement.throttled |= sample.throttled;
      }
    }
    return measurement;
  }

 private:
  // Each process opens the model anew.
  void require_checked_model(const results::Conditions& conditions) const {
    const std::string hash = results::known(conditions, "model.sha256");
    if (!hash.empty() && hash != results::known(identity_, "model.sha256"))
      fail("{} has been replaced during the gate; run it again", workload_.checked_model);
  }

  [[noreturn]] void fail_with(Process& child, std::string_view command) const {
    const std::string message = fmt::format("{} {} gave no result: {}", program_, command, child.describe_ending());
    if (const auto ending = child.wait(0); ending && ending->code == kBadInputCode) throw Error(message);
    throw SideFailed(message);
  }

  results::Run run(Command command, const Command& engine_flags) const {
    const std::string name = command.front();
    command.insert(command.begin(), program_);
    command.insert(command.end(), engine_flags.begin(), engine_flags.end());
    command.insert(command.end(), {"--json", "--db", folder_ / "results.db"});
    Process child(command);
    for (const Stopwatch watch; !child.wait(kSecondsPerLook) && watch.seconds() < kMaxChildSeconds;)
      relay_progress(child, "gate", progress_);
    if (auto printed = run_printed_by(child)) return std::move(*printed);
    fail_with(child, name);
  }

  std::string program_;
  const Workload& workload_;
  Progress& progress_;
  TemporaryFolder folder_;
  results::Conditions identity_;
};

}  // namespace

std::unique_ptr<Side> open_program(const std::string& path, const Workload& workload, Progress& progress) {
  return std::make_unique<ProgramSide>(path, workload, progress);
}

}  // namespace shohin::gate
