#include "harness/gate/side.h"

#include "harness/load/requests.h"
#include "harness/record/child_run.h"
#include "harness/subject/endpoint.h"
#include "harness/tools/tools.h"
#include "platform/temporary_folder.h"

namespace shohin::gate {
namespace {

constexpr double kMaxChildSeconds = 4 * 3600;
constexpr double kSecondsPerLook = 10;

class ProgramSide final : public Side {
 public:
  ProgramSide(std::string program, const Workload& workload, Progress& progress)
      : program_(std::move(program)), workload_(workload), progress_(progress) {}

  std::vector<results::Check> exact_checks() override {
    std::vector<results::Check> checks = run({"parity", "-m", workload_.exact_model}, true).checks;
    if (workload_.tools_seconds == 0 || results::overall_verdict(checks) == results::Verdict::kFail) return checks;
    const results::Run tools =
        run({"tools", "-m", workload_.exact_model, "--sample", std::to_string(workload_.tools_seconds)}, true);
    checks.insert(checks.end(), tools.checks.begin(), tools.checks.end());
    return checks;
  }

  Measurement measure() override {
    results::Run bench = run({"bench", "-m", workload_.timed_model, "-r", "1", "-p",
                              std::to_string(workload_.prompt_tokens), "-n", std::to_string(workload_.output_tokens)},
                             false);
    Measurement measurement{.conditions = std::move(bench.conditions)};
    for (const results::Check& check : bench.checks) {
      if (check.name == "bench.counts") measurement.counts = check.samples;
      for (const results::Sample& sample : check.samples) {
        if (sample.metric == "pp" || sample.metric == "tg") measurement.seconds[sample.metric] = 1 / sample.value;
        measurement.throttled |= sample.throttled;
      }
    }
    return measurement;
  }

 private:
  results::Run run(std::vector<std::string> command, bool a_crash_fails) const {
    const std::string check = command.front();
    command.insert(command.begin(), program_);
    command.insert(command.end(), workload_.engine_flags.begin(), workload_.engine_flags.end());
    command.insert(command.end(), {"--json", "--db", folder_ / "results.db"});
    Process child(command);
    for (const Stopwatch watch; !child.wait(kSecondsPerLook) && watch.seconds() < kMaxChildSeconds;)
      relay_progress(child, "gate", progress_);
    const auto ending = child.wait(0);
    if (auto printed = run_printed_by(child)) return std::move(*printed);
    if (a_crash_fails && (!ending || !ending->code))
      return {.checks = {{check, results::Verdict::kFail, child.epitaph()}}};
    fail("{} {} gave no result: {}", program_, check, child.epitaph());
  }

  std::string program_;
  const Workload& workload_;
  Progress& progress_;
  TemporaryFolder folder_;
};

class ServerSide final : public Side {
 public:
  ServerSide(const EndpointOptions& options, const Workload& workload, Progress& progress)
      : workload_(workload),
        progress_(progress),
        endpoint_(options, progress),
        maker_(endpoint_, workload.prompt_tokens, workload.output_tokens) {}

  std::vector<results::Check> exact_checks() override {
    if (workload_.tools_seconds == 0) return {};
    return tools::check_tools(endpoint_, tools::load_suite(tools::default_suite(endpoint_.conditions)),
                              {.sample_seconds = workload_.tools_seconds}, progress_);
  }

  Measurement measure() override {
    const Answer answer = endpoint_.chat(maker_.fresh(), {});
    const std::string& url = endpoint_.conditions.at("server.url");
    if (!answer.error.empty() || answer.chunk_times.empty())
      fail("a request to {} failed: {}", url, answer.error.empty() ? "it has no text" : answer.error);
    if (maker_.was_cut(answer) || maker_.was_cached(answer))
      fail("{} cut a prompt short or had it cached, so its time says nothing", url);
    Measurement measurement{.seconds = {{"ttft", answer.chunk_times.front()}}, .conditions = endpoint_.conditions};
    if (const auto each = load::time_per_output_token(answer)) measurement.seconds["tpot"] = *each;
    return measurement;
  }

 private:
  const Workload& workload_;
  Progress& progress_;
  Endpoint endpoint_;
  load::RequestMaker maker_;
};

}  // namespace

bool is_url(std::string_view name) { return name.starts_with("http://") || name.starts_with("https://"); }

std::unique_ptr<Side> open_side(const std::string& name, const Workload& workload, Progress& progress) {
  if (!is_url(name)) return std::make_unique<ProgramSide>(name, workload, progress);
  EndpointOptions options = workload.endpoint;
  options.url = name;
  return std::make_unique<ServerSide>(options, workload, progress);
}

}  // namespace shohin::gate
