// Fuzzes the import of results: llama-bench's output in any of its formats, vLLM's output, or a table of published
// figures.
#include "results/import/import.h"

#include <chrono>
#include <cmath>
#include <typeinfo>

#include "platform/fail.h"
#include "results/compare/figure.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

// results/ rejects input with a plain runtime_error. A subclass of it comes from a library, and counts as a finding.
std::vector<results::Run> imported(std::string_view text) {
  try {
    return results::import_runs(text, {});
  } catch (const std::runtime_error& error) {
    if (typeid(error) != typeid(std::runtime_error)) throw;
    fail("{}", error.what());
  }
}

bool is_date(const std::string& text) {
  using namespace std::chrono;
  const auto part = [&](size_t at) { return at < text.size() ? std::stoi(text.substr(at)) : 1; };
  return (text.size() == 7 || text.size() == 10) && (year(part(0)) / part(5) / part(8)).ok();
}

void import_figures(std::string_view text) {
  if (!is_utf8(text)) fail("the command takes only UTF-8");
  for (const results::Run& run : imported(text)) {
    for (const auto& [name, value] : run.conditions) require(!value.empty() && is_utf8(value), "a condition is text");
    require(run.known("source.date").empty() || is_date(run.known("source.date")), "a date is in the calendar");
    require(!run.checks.empty(), "a run has a check");
    for (const results::Check& check : run.checks) {
      require(run.find(check.name) == &check, "a run has each check once");
      for (const results::Sample& sample : check.samples) {
        require(!sample.metric.empty() && std::isfinite(sample.value) && sample.value >= 0, "a sample is a measure");
      }
    }
    for (const results::Figure& figure : figures_of(run)) require(std::isfinite(figure.value), "a figure is finite");
  }
}

}  // namespace

Target import_target() { return {written_seeds("import"), import_figures}; }

}  // namespace shohin::fuzz
