#include "harness/record/child_run.h"

#include <fmt/format.h>

#include "results/run_json.h"
#include "text/json.h"

namespace shohin {

std::optional<results::Run> run_printed_by(const Process& child) {
  const Json report = try_parse_json(child.output(), {.values = SIZE_MAX}).value_or(Json());
  return report.contains("checks") ? std::optional(results::run_from_json(report)) : std::nullopt;
}

void relay_progress(const Process& child, std::string_view name, Progress& progress) {
  const std::string line = child.last_message();
  // The child's own clock goes.
  const size_t start = line.starts_with('[') ? line.find(' ', line.find(']')) + 1 : 0;
  progress.tick(fmt::format("{}: {}", name, line.empty() ? "starting" : line.substr(start)));
}

}  // namespace shohin
