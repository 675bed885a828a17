#include "harness/tools/tools.h"

#include <random>

#include "harness/common/in_parallel.h"
#include "harness/tools/forced_call.h"
#include "harness/tools/scores.h"
#include "platform/strings.h"
#include "results/statistics.h"

namespace shohin::tools {
namespace {

constexpr size_t kOwnStreams = 4;
// A trial that was cut off could hide a hang, so one that is running when a sample's time is up may go on to this
// multiple of that time, or for this long. After that it counts against the server.
constexpr double kOvertimeMultiple = 5;
constexpr double kMinOvertimeSeconds = 30;

// Picks up to `max_count` cases at random, the same ones on every machine.
std::vector<const Case*> chosen_cases(const Suite& suite, size_t max_count) {
  std::vector<const Case*> cases(suite.cases.size());
  for (size_t i = 0; i < cases.size(); ++i) cases[i] = &suite.cases[i];
  if (max_count == 0) return cases;
  std::mt19937 random(1);
  for (size_t i = cases.size(); i > 1; --i) std::swap(cases[i - 1], cases[random() % i]);
  cases.resize(std::min(max_count, cases.size()));
  return cases;
}

std::vector<Trial> planned_trials(const Suite& suite, const Options& options) {
  const bool samples = options.sample_seconds > 0;
  const size_t modes = options.thinking.size() * options.stream.size();
  std::vector<Trial> trials;
  for (const Case* of :
       chosen_cases(suite, samples && options.max_cases == 0 ? Options::kSampleCases : options.max_cases)) {
    const size_t first = samples ? trials.size() % modes : 0;
    for (size_t mode = first; mode < (samples ? first + 1 : modes); ++mode) {
      trials.push_back({of, options.stream[mode % options.stream.size()],
                        options.thinking[mode / options.stream.size()], options.max_tokens});
    }
  }
  // However short a sample is, it then has a case with a tool call in every mode.
  for (auto front = trials.begin(), at = front; samples && at != trials.end(); ++at) {
    const bool expects_call =
        !at->of->steps.front().calls.empty() || !member(at->of->exact_reply, "tool_calls").empty();
    const auto has_its_mode = [&](const Trial& other) {
      return other.stream == at->stream && other.thinking == at->thinking;
    };
    if (expects_call && std::none_of(trials.begin(), front, has_its_mode)) std::rotate(front++, at, at + 1);
  }
  return trials;
}

std::string duration_of(double seconds) {
  return seconds < 100    ? fmt::format("{:.0f} s", seconds)
         : seconds < 6000 ? fmt::format("{:.0f} minutes", seconds / 60)
                          : fmt::format("{:.1f} hours", seconds / 3600);
}

// Finds the smallest max_tokens with which the case passes. It doubles the limit, and then bisects to within an eighth.
double smallest_limit(const Subject& subject, const Case& of, size_t max_count) {
  const auto passes = [&](size_t limit) {
    Trial trial{&of, false, true, limit};
    trial.run(subject, {});
    return trial.outcome == Outcome::kPassed;
  };
  size_t failing = 0;
  size_t passing = std::min<size_t>(16, max_count);
  while (!passes(passing)) {
    if (passing == max_count) return NAN;
    failing = std::exchange(passing, std::min(2 * passing, max_count));
  }
  while (passing - failing > std::max<size_t>(1, passing / 8)) {
    const size_t middle = (failing + passing) / 2;
    (passes(middle) ? passing : failing) = middle;
  }
  return static_cast<double>(passing);
}

}  // namespace

std::string default_suite(const results::Conditions& conditions) {
  std::string name = results::known(conditions, "model.catalogued_as");
  if (name.empty()) name = results::known(conditions, "model.name");
  return lowercase(name).starts_with("mame") ? "mame" : "shohin";
}

std::vector<results::Check> check_tools(const Subject& subject, const Suite& suite, const Options& options,
                                        Progress& progress) {
  if (results::known(subject.conditions, "model.synthetic") == "true") {
    return {{"tools", results::Verdict::kSkipped, "random weights call no tools"}};
  }
  std::vector<Trial> trials = planned_trials(suite, options);
  progress.say(fmt::format("tools: {} trials of the suite {}", trials.size(), suite.name));
  const Stopwatch watch;
  const auto seconds = static_cast<double>(options.sample_seconds);
  const auto give_up = [&] {
    return seconds > 0 && watch.seconds() > std::max(kOvertimeMultiple * seconds, kMinOvertimeSeconds);
  };
  const size_t modes = options.thinking.size() * options.stream.size();
  in_parallel(
      trials.size(), std::max<size_t>(options.streams, 1),
      [&](size_t i) {
        // The first trials cover every mode, so they run however long the others took.
        if (seconds == 0 || i < modes || watch.seconds() <= seconds) trials[i].run(subject, give_up);
      },
      [&](size_t done) { progress.tick(fmt::format("tools: {} of {} trials", done, trials.size())); });

  const auto counted = static_cast<size_t>(std::ranges::count_if(trials, &Trial::counts));
  const auto too_long = std::ranges::count(trials, Outcome::kTooLong, &Trial::outcome);
  if (counted == 0) return {{"tools.protocol", results::Verdict::kInconclusive, missing_trials(trials)}};
  const size_t all = suite.cases.size() * modes;
  results::Check score = score_check(trials, suite);
  score.coverage = fmt::format("{} of the {} trials of the suite {}", counted, all, suite.name);
  if (counted + static_cast<size_t>(too_long) < all) {
    score.coverage += "; all would take about " +
                      duration_of(watch.seconds() * static_cast<double>(all) / static_cast<double>(counted));
  }
  results::Check protocol = protocol_check(trials);
  if (protocol.verdict == results::Verdict::kPass && std::ranges::none_of(trials, &Trial::made_call)) {
    const std::string faults = protocol.reason;
    protocol = check_forced_call(subject, give_up);
    protocol.reason += "; " + faults;
  }
  return {std::move(protocol), std::move(score)};
}

results::Check sweep_limits(const Subject& subject, const Suite& suite, const Options& options, Progress& progress) {
  const std::vector<const Case*> cases = chosen_cases(suite, options.max_cases);
  results::Check check{.name = "tools.sweep", .samples = std::vector<results::Sample>(cases.size())};
  in_parallel(
      cases.size(), options.streams,
      [&](size_t i) {
        check.samples[i] = {"smallest_limit", cases[i]->id, smallest_limit(subject, *cases[i], options.max_tokens),
                            "tokens"};
      },
      [&](size_t done) { progress.tick(fmt::format("tools.sweep: {} of {} cases", done, cases.size())); });
  std::vector<double> limits = check.values("smallest_limit");
  std::erase_if(limits, [](double limit) { return std::isnan(limit); });
  check.verdict = limits.empty() ? results::Verdict::kInconclusive : results::Verdict::kPass;
  check.reason = fmt::format("{} of {} cases pass within {} tokens", limits.size(), cases.size(), options.max_tokens);
  if (!limits.empty())
    check.reason += fmt::format("; the smallest limit is {:.0f} for the median one and {:.0f} for the hardest",
                                results::median(limits), results::largest(limits));
  return check;
}

results::Run run(const SubjectOptions& subject_options, Options options, const RunDestination& destination,
                 Progress& progress) {
  std::optional<Suite> suite;
  if (!options.suite.empty()) suite = load_suite(options.suite);
  std::optional<results::Run> baseline;
  if (options.baseline_run != 0)
    baseline = destination.open_existing().load(static_cast<int64_t>(options.baseline_run));
  if (baseline && baseline->find("tools.score") == nullptr)
    fail("run {} has no tools.score to be a baseline", baseline->id);
  if (options.streams == 0)
    options.streams = subject_options.endpoint.url.empty() && !subject_options.reference ? kOwnStreams : 1;
  const auto subject =
      open_subject(subject_options, options.streams, Options::kPromptTokens + options.max_tokens, progress);
  if (!suite) suite = load_suite(default_suite(subject->conditions));

  results::Conditions conditions = subject->conditions;
  conditions.insert({{"tools.suite", suite->name},
                     {"tools.suite_sha256", suite->sha256},
                     {"tools.max_tokens", std::to_string(options.max_tokens)}});
  Recorder recorder(destination, std::move(conditions), progress);
  for (results::Check& check : check_tools(*subject, *suite, options, progress)) recorder.record(std::move(check));
  const results::Check* score = recorder.run().find("tools.score");
  const bool has_score = score != nullptr;
  if (baseline && has_score) recorder.record(compare_scores(*baseline->find("tools.score"), *score));
  if (options.sweep && has_score) recorder.record(sweep_limits(*subject, *suite, options, progress));
  return recorder.finish();
}

}  // namespace shohin::tools
