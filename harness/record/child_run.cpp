#include "harness/record/child_run.h"

#include <fmt/format.h>

#include "results/run_json.h"
#include "text/json.h"

namespace shohin {

std::optional<results::Run> run_printed_by(Process& child) {
  const std::optional<Process::Ending> ending = child.wait(0);
  const Json report = try_parse_json(child.output(), {.values = SIZE_MAX}).value_or(Json());
  if (!ending || !ending->code || !report.contains("checks")) return std::nullopt;
  results::Run run = results::run_from_json(report);
  const bool claims_a_pass = results::overall_verdict(run.checks) == results::Verdict::kPass && run.unstored.empty();
  return claims_a_pass && ending->code != 0 ? std::nullopt : std::optional(std::move(run));
}

void relay_progress(const Process& child, std::string_view name, Progress& progress) {
  const std::string line = child.last_message();
  // Drop the child's timestamp.
  const size_t start = line.starts_with('[') ? line.find(' ', line.find(']')) + 1 : 0;
  progress.tick(fmt::format("{}: {}", name, line.empty() ? "starting" : line.substr(start)));
}

}  // namespace shohin
