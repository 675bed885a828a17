#include "harness/gate/history.h"

namespace shohin::gate {
namespace {

constexpr size_t kMaxSearchedRuns = 1000;

}  // namespace

History::History(const RunDestination& destination, const Workload& workload, results::Conditions identity,
                 std::string timed_name)
    : destination_(destination),
      workload_(workload),
      identity_(std::move(identity)),
      timed_name_(std::move(timed_name)),
      settings_(fmt::format(" -p {} -n {} {}", workload.prompt_tokens, workload.output_tokens,
                            fmt::join(workload.engine_flags, " "))) {}

std::string History::machine() const {
  const std::string id = results::known(identity_, "machine.id");
  return id.empty() ? results::kUnknown : id;
}

results::Conditions History::keys(const results::Conditions& timed) const {
  const std::string url = results::known(identity_, "server.url");
  const std::string subject = url.empty() ? results::known(timed.empty() ? identity_ : timed, "model.sha256") : url;
  const std::string checked = results::known(identity_, "model.sha256");
  return {{"machine.id", machine()},
          {"gate.workload", fmt::format("{} {}{}", subject, results::known(identity_, "server.model"), settings_)},
          {"gate.checked_model", results::known(identity_, "model.name")},
          {"gate.checked_sha256", checked.empty() ? results::kUnknown : checked}};
}

std::optional<results::Run> History::find(const results::Conditions& role, const std::string& check) const {
  const auto ours = [this](const char* name) { return results::known(identity_, name); };
  const bool is_server = !ours("server.url").empty();
  results::Conditions wanted = role;
  wanted["machine.id"] = machine();
  std::vector<results::Conditions> alternatives;
  if (is_server) {
    alternatives = {{{"server.url", ours("server.url")}}};
    if (!workload_.endpoint.model.empty()) alternatives[0]["server.model"] = workload_.endpoint.model;
  } else if (!timed_name_.empty()) {
    alternatives = {{{"model.name", timed_name_}}};
  } else {
    alternatives = {{{"model.sha256", ours("model.sha256")}}, {{"model.name", ours("model.name")}}};
  }
  results::Store store(destination_.path());
  for (results::Conditions& conditions : alternatives) {
    conditions.insert(wanted.begin(), wanted.end());
    const std::vector<int64_t> ids = store.find("gate", conditions, kMaxSearchedRuns);
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      results::Run run = store.load(*id);
      const bool is_alike =
          run.known("gate.workload").ends_with(settings_) && run.known("server.url").empty() != is_server;
      if (is_alike && run.verdict && run.verdict != results::Verdict::kFail && run.find(check) != nullptr) return run;
    }
  }
  return std::nullopt;
}

std::optional<results::Run> History::answers_baseline() const {
  return find({{"gate.keeps_answers", "true"}}, "gate.answers");
}

std::optional<results::Run> History::speed_baseline(const std::string& metric) const {
  return find({{"gate.role", "baseline"}}, "gate." + metric);
}

std::optional<results::Run> History::calibration() const {
  return find({{"gate.role", "calibration"}}, "gate.calibration");
}

bool History::has_other_baselines() const {
  return !results::Store(destination_.path()).find("gate", {{"gate.role", "baseline"}}, 1).empty();
}

std::string checked_sha256(const results::Run& run) {
  if (run.conditions.contains("gate.checked_sha256")) return run.known("gate.checked_sha256");
  // Earlier releases stored only the timed file, which by default is not the checked one.
  return run.known("model.name") == kDefaultTimedName ? "" : run.known("model.sha256");
}

}  // namespace shohin::gate
