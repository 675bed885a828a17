#include "harness/compare/claims.h"

#include "harness/common/builtin.h"
#include "harness/load/load.h"
#include "harness/run/run_checks.h"
#include "platform/strings.h"
#include "results/compare/hardware.h"
#include "results/words.h"

namespace shohin::compare {
namespace {

using results::Figure;

// Controlled runs drift by 5 to 8% from day to day.
constexpr double kShortfallAllowed = 0.10;

results::Run measure_as_llama_bench(const Figure& claim, const SubjectOptions& subject,
                                    const RunDestination& destination, Progress& progress) {
  const std::vector<std::string_view> parts = split(std::string_view(claim.metric).substr(2), "@d");
  const size_t length = parts.empty() ? 0 : parse_unsigned(parts[0]).value_or(0);
  const size_t depth = parts.size() > 1 ? parse_unsigned(parts[1]).value_or(0) : 0;
  if (length == 0) fail("the method of {} is not one that can be run here", claim.metric);
  if (!subject.endpoint.url.empty())
    fail("{} is measured inside the engine, which a URL does not allow; import that runtime's llama-bench output",
         claim.metric);
  const bool prompt = claim.metric.starts_with("pp");
  return run_checks({.destination = {"bench", destination.database, destination.label},
                     .model = subject.model,
                     .engine = subject.engine,
                     .bench = speed::Options{{prompt ? length : 0}, {prompt ? 0 : length}, {depth}}},
                    progress)
      .run;
}

results::Run measure_over_http(const Figure& claim, SubjectOptions subject, const RunDestination& destination,
                               Progress& progress) {
  const auto stated = [&](const char* name) {
    return claim.method.contains(name) ? parse_unsigned(claim.method.at(name)).value_or(0) : 0;
  };
  if ((claim.metric != "decode" && claim.metric != "ttft") || stated("prompt_tokens") == 0 ||
      stated("output_tokens") == 0) {
    fail(
        "claim {} does not state a method that can be run: ppN, tgN, or requests with the lengths of their prompts and "
        "replies",
        claim.id);
  }
  load::Options options;
  options.use_three_prompts();
  options.prompt_tokens = stated("prompt_tokens");
  options.output_tokens = stated("output_tokens");
  if (subject.engine.context == 0) subject.engine.context = stated("context");
  return load::run(subject, options, {"load", destination.database, destination.label}, progress);
}

}  // namespace

std::vector<Figure> all_claims(const RunDestination& destination) {
  std::vector<Figure> claims = results::published_figures(as_text(builtin_file("published.json")));
  if (!std::filesystem::exists(destination.path())) return claims;
  results::Store store(destination.path());
  for (const int64_t id : store.find("import", {}))
    std::ranges::move(figures_of(store.load(id)), std::back_inserter(claims));
  return claims;
}

std::vector<Figure> figures_named(const std::string& name, const RunDestination& destination) {
  if (const auto id = parse_unsigned(name))
    return figures_of(destination.open_existing().load(static_cast<int64_t>(*id)));
  for (const Figure& figure : results::published_figures(as_text(builtin_file("published.json")))) {
    if (figure.id == lowercase(name)) return {figure};
  }
  fail("{} is neither a run's number nor a published figure; see `shohin runs` and `shohin compare --claims`", name);
}

results::Check judge_claim(const Figure& ours, const Figure& claim) {
  const std::vector<std::string> differing = results::differences(ours, claim);
  const double speed = ours.less_is_better() ? claim.value / ours.value : ours.value / claim.value;
  const bool reached = speed >= 1 - kShortfallAllowed;
  results::Check check{"reproduce." + claim.metric, !differing.empty() ? results::Verdict::kInconclusive
                                                    : reached          ? results::Verdict::kPass
                                                                       : results::Verdict::kFail};
  check.reason =
      fmt::format("{}: {} {} with {} against a claim of {} with {}",
                  !differing.empty() ? "not comparable"
                  : reached          ? "reproduced"
                                     : "not reproduced",
                  results::rounded(ours.value), ours.unit, ours.runtime, results::rounded(claim.value), claim.runtime);
  if (const std::string doubt = results::bandwidth_doubt(claim); !doubt.empty())
    check.reason += "; the claim is " + doubt;
  check.coverage = differing.empty() ? fmt::format("like for like, at {:.2f} times the claimed speed", speed)
                                     : fmt::format("{}", fmt::join(differing, "; "));
  check.samples = {{"measured", "run " + ours.id, ours.value, ours.unit},
                   {"claimed", claim.id, claim.value, claim.unit}};
  return check;
}

results::Run reproduce(const std::string& name, const SubjectOptions& subject, const RunDestination& destination,
                       Progress& progress) {
  const std::vector<Figure> claims = figures_named(name, destination);
  if (claims.empty()) fail("run {} has no speed to reproduce", name);
  std::optional<Recorder> recorder;
  for (const Figure& claim : claims) {
    const bool in_engine = claim.metric.starts_with("pp") || claim.metric.starts_with("tg");
    const results::Run measured = in_engine ? measure_as_llama_bench(claim, subject, destination, progress)
                                            : measure_over_http(claim, subject, destination, progress);
    results::Conditions conditions = measured.conditions;
    conditions.insert({{"claim.id", claim.id}, {"claim.source", claim.source}});
    if (!recorder) recorder.emplace(destination, std::move(conditions), progress);
    const std::vector<Figure> figures = figures_of(measured);
    const auto ours = std::ranges::find(figures, claim.metric, &Figure::metric);
    recorder->record(ours != figures.end()
                         ? judge_claim(*ours, claim)
                         : results::Check{"reproduce." + claim.metric, results::Verdict::kInconclusive,
                                          "not comparable: " + measured.checks.front().reason});
  }
  return recorder->finish();
}

}  // namespace shohin::compare
