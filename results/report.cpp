#include "results/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "results/table.h"

namespace shohin::results {
namespace {

std::string condition(const Run& run, const std::string& name) {
  const auto found = run.conditions.find(name);
  return found != run.conditions.end() ? found->second : "";
}

std::string verdict_of(const Run& run) { return std::string(run.verdict ? name_of(*run.verdict) : "unfinished"); }

std::string verdict_line(const Run& run) {
  std::string line = "Verdict: " + verdict_of(run);
  const auto cause = std::find_if(run.checks.begin(), run.checks.end(),
                                  [&](const Check& check) { return check.verdict == run.verdict; });
  if (run.verdict != Verdict::kPass && cause != run.checks.end()) {
    return line + fmt::format(" ({}: {})", cause->name, cause->reason);
  }
  for (const Check& check : run.checks) {
    if (check.verdict == Verdict::kSkipped) line += ", without " + check.name;
  }
  return line;
}

}  // namespace

std::string format_run(const Run& run) {
  std::vector<std::vector<std::string>> subject = {{"Model", condition(run, "model.name")}};
  if (const std::string type = condition(run, "model.type"); !type.empty()) {
    subject[0][1] += fmt::format(" ({} {}{})", condition(run, "model.architecture"), type,
                                 condition(run, "model.synthetic") == "true" ? ", synthetic weights" : "");
    subject.push_back({"Placement", condition(run, "engine.placement")});
    subject.push_back({"CPU", fmt::format("{}, {} threads, {} kernels", condition(run, "machine.cpu"),
                                          condition(run, "engine.threads"), condition(run, "engine.cpu_kernels"))});
  }
  if (const std::string gpu = condition(run, "gpu.name"); !gpu.empty()) {
    subject.push_back({"GPU", fmt::format("{}, {} kernels", gpu, condition(run, "engine.gpu_kernels"))});
  }

  std::vector<std::vector<std::string>> checks = {{"CHECK", "VERDICT", "RESULT"}};
  for (const Check& check : run.checks) {
    checks.push_back({check.name, std::string(name_of(check.verdict)), check.reason});
    if (!check.coverage.empty()) checks.push_back({"", "", "  " + check.coverage});
  }
  return fmt::format("{}\n{}\n{}\n", format_table(subject), format_table(checks), printable(verdict_line(run)));
}

std::string format_run_list(std::span<const Run> runs) {
  std::vector<std::vector<std::string>> rows = {
      {"RUN", "STARTED", "COMMAND", "VERDICT", "MODEL", "PLACEMENT", "LABEL"}};
  for (const Run& run : runs) {
    rows.push_back({std::to_string(run.id), run.started, run.command, verdict_of(run), condition(run, "model.name"),
                    condition(run, "engine.placement"), run.label});
  }
  return format_table(rows);
}

std::string format_conditions(const Conditions& conditions) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : conditions) rows.push_back({name, value});
  return format_table(rows);
}

nlohmann::ordered_json to_json(const Run& run) {
  using Json = nlohmann::ordered_json;
  Json json = {{"id", run.id},
               {"uid", run.uid},
               {"started", run.started},
               {"command", run.command},
               {"label", run.label},
               {"verdict", verdict_of(run)},
               {"conditions", run.conditions}};
  for (const Check& check : run.checks) {
    Json samples = Json::array();
    for (const Sample& sample : check.samples) {
      samples.push_back({{"metric", sample.metric},
                         {"subject", sample.subject},
                         {"value", sample.value},
                         {"unit", sample.unit},
                         {"limit", sample.limit ? Json(*sample.limit) : Json()}});
    }
    json["checks"].push_back({{"name", check.name},
                              {"verdict", name_of(check.verdict)},
                              {"reason", check.reason},
                              {"coverage", check.coverage},
                              {"samples", std::move(samples)}});
  }
  return json;
}

}  // namespace shohin::results
