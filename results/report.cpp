#include "results/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "results/evidence.h"
#include "results/table.h"
#include "results/words.h"

namespace shohin::results {
namespace {

std::string verdict_line(const Run& run) {
  std::string line = "Verdict: " + shown_verdict(run);
  const Check* cause = run.deciding_check();
  if (run.verdict && run.verdict != Verdict::kPass && cause != nullptr) {
    return line + fmt::format(" ({}: {})", cause->name, cause->reason);
  }
  for (const Check& check : run.checks) {
    if (check.verdict == Verdict::kSkipped) line += ", without " + check.name;
  }
  return line;
}

std::string claims_text(const Claims& claims) {
  std::string text;
  const auto add = [&text](std::string_view heading, const std::vector<std::string>& lines) {
    if (!lines.empty()) text += fmt::format("\n{}\n  - {}\n", heading, fmt::join(lines, "\n  - "));
  };
  add("This pass established that:", claims.established);
  add("It did not establish that:", claims.not_established);
  return text;
}

std::string side_name(const std::string& name, const std::string& runtime, const std::string& commit) {
  std::vector<std::string> facts = {runtime, commit.empty() ? "" : "commit " + commit};
  std::erase(facts, "");
  return facts.empty() ? name : fmt::format("{} ({})", name, fmt::join(facts, ", "));
}

Rows gate_rows(const Run& run) {
  Rows rows = {
      {"Baseline",
       side_name(run.known("gate.baseline"), run.known("gate.baseline_runtime"), run.known("gate.baseline_commit"))},
      {"Candidate", side_name(run.known("gate.candidate"), run.known("runtime.name"), run.known("shohin.commit"))}};
  if (!run.known("gate.changes").empty()) rows.push_back({"Changed", run.known("gate.changes")});
  return rows;
}

}  // namespace

std::vector<const Check*> worst_first(const Run& run) {
  std::vector<const Check*> checks;
  checks.reserve(run.checks.size());
  const auto rank = [](const Check& check) {
    return check.verdict == Verdict::kFail ? 0 : check.verdict == Verdict::kInconclusive ? 1 : 2;
  };
  for (const int wanted : {0, 1, 2}) {
    for (const Check& check : run.checks) {
      if (rank(check) == wanted) checks.push_back(&check);
    }
  }
  return checks;
}

std::string model_of(const Run& run, const Check& check) {
  if (run.known("gate.checked_model").empty()) return "";
  const bool is_timed = check.name.starts_with("gate.") && check.name != "gate.model" && check.name != "gate.answers";
  return is_timed && check.verdict == Verdict::kSkipped ? "-"
                                                        : run.known(is_timed ? "model.name" : "gate.checked_model");
}

Rows differing_answers(const Check& check) {
  constexpr size_t kShownPrompts = 3;
  constexpr std::array<const char*, 4> kFields = {"why", "prompt", "baseline", "candidate"};
  Rows rows;
  for (const Transcript& transcript : check.transcripts) {
    if (check.verdict == Verdict::kPass || rows.size() == kShownPrompts * kFields.size()) break;
    const auto said = nlohmann::json::parse(transcript.text, nullptr, false);
    if (!std::ranges::all_of(kFields,
                             [&](const char* field) { return said.contains(field) && said[field].is_string(); }))
      continue;
    rows.push_back({fmt::format("\"{}\"", transcript.subject), said["why"]});
    for (const char* field : std::span(kFields).subspan(1)) rows.push_back({field, said[field]});
  }
  return rows;
}

Rows subject_rows(const Run& run) {
  Rows subject = {{"Model", run.known("model.name")}};
  if (subject[0][1].empty()) subject[0][1] = kUnknown;
  if (const std::string suite = run.known("lab.suite"); !suite.empty()) subject[0] = {"Suite", suite};
  if (const std::string type = run.known("model.type"); !run.known("engine.placement").empty()) {
    subject[0][1] += fmt::format(" ({} {}{})", run.known("model.architecture"), type,
                                 run.known("model.synthetic") == "true" ? ", synthetic weights" : "");
    subject.push_back({"Placement", run.known("engine.placement")});
    subject.push_back({"CPU", fmt::format("{}, {} threads, {} kernels", run.known("machine.cpu"),
                                          run.known("engine.threads"), run.known("engine.cpu_kernels"))});
  }
  if (!run.known("runtime.name").empty() && run.command != "gate") {
    subject.push_back({"Runtime", fmt::format("{} {}", run.known("runtime.name"), run.known("server.url"))});
  }
  if (const std::string gpu = run.known("gpu.name"); !gpu.empty()) {
    subject.push_back({"GPU", run.known("engine.gpu_kernels").empty()
                                  ? gpu
                                  : fmt::format("{}, {} kernels", gpu, run.known("engine.gpu_kernels"))});
  }
  if (run.command != "gate") return subject;
  Rows rows = gate_rows(run);
  rows.insert(rows.end(), subject.begin(), subject.end());
  return rows;
}

std::string format_run(const Run& run) {
  Rows checks = {{"CHECK", "VERDICT", "MODEL", "RESULT"}};
  const auto add_detail = [&checks](const std::string& text) { checks.push_back({"", "", "", "  " + text}); };
  for (const Check* check : worst_first(run)) {
    checks.push_back({check->name, shown_verdict(*check), model_of(run, *check), check->reason});
    if (!check->coverage.empty()) add_detail(check->coverage);
    for (const std::vector<std::string>& pair : differing_answers(*check)) {
      add_detail(pair[0].starts_with('"') ? fmt::format("{}: {}", pair[0], pair[1])
                                          : fmt::format("  {:<11}{}", pair[0] + ":", pair[1]));
    }
    if (const auto held = std::ranges::count(check->samples, true, &Sample::throttled); held > 0)
      add_detail(fmt::format("{} of {} samples were taken while throttled", held, check->samples.size()));
  }
  if (run.known("gate.checked_model").empty()) {
    for (std::vector<std::string>& row : checks) row.erase(row.begin() + 2);
  }
  return fmt::format("{}\n{}\n{}\n{}", format_table(subject_rows(run)), format_table(checks),
                     printable(verdict_line(run)), claims_text(claims_of(run)));
}

std::string format_run_list(std::span<const Run> runs) {
  std::vector<std::vector<std::string>> rows = {
      {"RUN", "STARTED", "COMMAND", "VERDICT", "MODEL", "PLACEMENT", "LABEL", "MACHINE"}};
  for (const Run& run : runs) {
    rows.push_back({std::to_string(run.id), run.started, run.command, shown_verdict(run), run.known("model.name"),
                    run.known("engine.placement"), run.label, run.machine_name()});
  }
  return format_table(rows);
}

std::string format_conditions(const Conditions& conditions) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : conditions) rows.push_back({name, value});
  return format_table(rows);
}

}  // namespace shohin::results
