#include "results/evidence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace shohin::results {
namespace {

// One thing that a command sets out to establish. `commands` and `rows` are lists of names with a space around each.
struct Point {
  std::string_view commands;
  std::string_view rows;
  std::string_view claim;
  std::string_view without_row;  // Why it is open if the run has none of those rows. If empty, it goes unmentioned.
};

constexpr std::string_view kNotRun = "it was not checked";

constexpr auto kPoints = std::to_array<Point>({
    {" check gate verify ", " verify ", "the file has the expected SHA-256", kNotRun},
    {" check gate parity ", " model.weights ", "no tensor has a non-finite value or a long run of zeros", ""},
    {" check gate parity ", " model.logits ", "the logits are finite and depend on the input", ""},
    {" check ", " model.perplexity ", "the model predicts ordinary text far better than chance",
     "that takes trained weights and a full vocabulary"},
    {" check gate parity ", " parity.blocks parity.exact parity.logits ",
     "the engine computes what the scalar reference computes, on the tokens that were sampled", kNotRun},
    {" check gate parity ", " parity.top_k ", "the device picks the right top tokens from the logits", ""},
    {" check parity ", " parity.published ", "the outputs match those that another engine gave for this file",
     "none are recorded for it"},
    {" parity ", " parity.kl_base parity.server parity.long ", "the KL divergence is within its limit", ""},
    {" parity ", " parity.perplexity ", "the perplexity is within its limit", ""},
    {" gate ", " gate.model ", "both sides run the same model file", ""},
    {" gate ", " gate.answers ", "the candidate gives the baseline's answers to the fixed prompts", kNotRun},
    {" check gate tools ", " tools.protocol ", "tool calls reach the client well-formed", kNotRun},
    {" check tools ", " tools.score ", "the model makes the right tool calls", kNotRun},
    {" gate tools ", " tools.baseline ", "the tool-call score is no worse than the baseline's", ""},
    {" gate ", " gate.counts ", "the work per token has not grown", ""},
    {" gate ", " gate.speed gate.pp gate.ttft ", "the candidate's prefill speed is within the budget",
     "-p left it out"},
    {" gate ", " gate.speed gate.tg gate.tpot ", "the candidate's decode speed is within the budget", "-n left it out"},
    {" check ", "", "the speed is good enough", "`shohin gate` compares it with a baseline"},
    {" check ", "", "the model is good at your tasks, or right at longer contexts than were checked",
     "no row covers that"},
    {" verify ", "", "the engine runs the file correctly", "`shohin check` tests that"},
});

bool lists(std::string_view names, std::string_view name) {
  return names.find(fmt::format(" {} ", name)) != std::string_view::npos;
}

// Empty if the row is evidence for its point.
std::string why_no_evidence(const Check& check) {
  if (check.verdict != Verdict::kPass) return fmt::format("{} was skipped", check.name);
  if (is_measurement(check)) return fmt::format("{} is measured, not judged", check.name);
  const bool accepted = check.reason.find(kAcceptedMark) != std::string::npos;
  return accepted ? fmt::format("a change in {} was accepted", check.name) : "";
}

void add_claim(const Run& run, const Point& point, Claims& claims) {
  bool has_row = false;
  std::string why;
  for (const Check& check : run.checks) {
    // A skipped row named `tools` stands for all of `tools.*`.
    const bool stands_for_rows = point.rows.starts_with(fmt::format(" {}.", check.name));
    if (!lists(point.rows, check.name) && !stands_for_rows) continue;
    has_row = true;
    if (why.empty()) why = why_no_evidence(check);
  }
  if (!has_row) why = point.without_row;
  if (!why.empty()) {
    claims.not_established.push_back(fmt::format("{} ({})", point.claim, why));
  } else if (has_row) {
    claims.established.emplace_back(point.claim);
  }
}

}  // namespace

bool is_measurement(const Check& check) {
  if (check.verdict != Verdict::kPass) return false;
  for (const char* prefix : {"bench.", "load.", "profile.", "tools.sweep", "lab.bench ", "lab.load "}) {
    if (check.name.starts_with(prefix)) return true;
  }
  const auto is_judged = [](const Sample& sample) { return sample.limit.value_or(kNoLimit) < kNoLimit; };
  return (check.name == "tools.score" || check.name.ends_with(".perplexity")) &&
         std::ranges::none_of(check.samples, is_judged);
}

std::string shown_verdict(const Check& check) {
  return std::string(is_measurement(check) ? "measured" : name_of(check.verdict));
}

std::string shown_verdict(const Run& run) {
  const auto judges_nothing = [](const Check& check) {
    return is_measurement(check) || check.verdict == Verdict::kSkipped;
  };
  // A list of runs is loaded without their rows.
  const bool only_measures = run.checks.empty() ? run.command == "bench" || run.command == "load"
                                                : std::ranges::all_of(run.checks, judges_nothing);
  return run.verdict == Verdict::kPass && only_measures ? "measured" : run.verdict_name();
}

std::vector<Check> missing_evidence(std::span<const Check> checks, std::span<const std::string> required) {
  std::vector<Check> missing;
  for (const std::string& name : required) {
    if (std::ranges::find(checks, name, &Check::name) == checks.end())
      missing.push_back({name, Verdict::kInconclusive, "this check is required and gave no result"});
  }
  return missing;
}

Claims claims_of(const Run& run) {
  Claims claims;
  if (shown_verdict(run) != "pass" || run.find("gate.calibration") != nullptr) return claims;
  for (const Point& point : kPoints) {
    if (lists(point.commands, run.command)) add_claim(run, point, claims);
  }
  return claims;
}

}  // namespace shohin::results
