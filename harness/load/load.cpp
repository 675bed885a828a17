#include "harness/load/load.h"

#include <thread>

#include "harness/common/in_parallel.h"
#include "harness/sensors/meter.h"

namespace shohin::load {
namespace {

constexpr size_t kMaxSweptStreams = 64;
constexpr size_t kRequestsPerRate = 16;

class LoadRun {
 public:
  LoadRun(const Subject& subject, const Options& options, bool on_this_machine, Progress& progress)
      : subject_(subject),
        options_(options),
        progress_(progress),
        maker_(subject, options.prompt_tokens, options.output_tokens) {
    if (on_this_machine) sensors_.emplace(results::known(subject.conditions, "gpu.name"));
  }

  results::Check with_streams(size_t streams) {
    return level(fmt::format("c{}", streams), streams, std::vector<double>(count_or(4 * streams)));
  }

  // Poisson arrivals, the same ones each time.
  results::Check at_rate(double rate) {
    std::mt19937 random(1);
    std::vector<double> starts(count_or(kRequestsPerRate));
    for (size_t i = 1; i < starts.size(); ++i)
      starts[i] = starts[i - 1] - std::log((static_cast<double>(random()) + 1) * 0x1p-32) / rate;
    return level(fmt::format("r{}", rate), Options::kMaxStreams, starts);
  }

  results::Check cached() {
    progress_.say("load: cached");
    std::vector<Answer> answers(options_.cached_repeats);
    for (Answer& answer : answers) {
      Json body = maker_.fresh();
      // A few tokens could all go into closing the reasoning block, which gives no text to time.
      body["max_tokens"] = std::min<size_t>(options_.output_tokens, 32);
      subject_.chat(body, {});
      answer = subject_.chat(body, {});
    }
    return summarize_cached(answers, maker_);
  }

 private:
  size_t count_or(size_t usual) const { return options_.requests != 0 ? options_.requests : usual; }

  results::Check level(std::string name, size_t threads, const std::vector<double>& starts) {
    progress_.say(fmt::format("load: {}, {} requests", name, starts.size()));
    Level made{std::move(name), std::vector<Answer>(starts.size())};
    std::optional<Meter> meter;
    if (sensors_) meter.emplace(*sensors_);
    const Stopwatch watch;
    in_parallel(
        starts.size(), threads,
        [&](size_t i) {
          std::this_thread::sleep_for(std::chrono::duration<double>(starts[i] - watch.seconds()));
          Answer& answer = made.answers[i] = subject_.chat(maker_.fresh(), {});
          if (answer.error.empty() && !answer.finish.empty()) answer.wire = std::string();
        },
        [&](size_t done) { progress_.tick(fmt::format("load: {} of {} requests", done, starts.size())); });
    made.seconds = watch.seconds();
    const bool throttled = meter && meter->stop().throttled;
    results::Check check = summarize(made, maker_, options_);
    for (results::Sample& sample : check.samples) sample.throttled = throttled;
    return check;
  }

  const Subject& subject_;
  const Options& options_;
  Progress& progress_;
  RequestMaker maker_;
  std::optional<Sensors> sensors_;
};

}  // namespace

void Options::use_three_prompts() {
  *this = {.prompt_tokens = 1466, .output_tokens = 127, .requests = 3, .cached_repeats = 0};
}

results::Run run(const SubjectOptions& subject_options, const Options& options, const RunDestination& destination,
                 Progress& progress) {
  constexpr size_t kOpenLoopSlots = 16;
  size_t streams = options.sweep || !options.rates.empty() ? kOpenLoopSlots : 1;
  for (const size_t level : options.streams) streams = std::max(streams, level);
  const auto subject =
      open_subject(subject_options, streams, options.prompt_tokens + options.output_tokens + 2 * kPageTokens, progress);
  LoadRun load(*subject, options, subject_options.endpoint.url.empty() || subject_options.endpoint.same_machine,
               progress);
  results::Conditions conditions = subject->conditions;
  conditions.insert({{"load.prompt_tokens", std::to_string(options.prompt_tokens)},
                     {"load.output_tokens", std::to_string(options.output_tokens)},
                     {"load.limits", fmt::format("TTFT {} ms, TPOT {} ms", options.max_ttft_ms, options.max_tpot_ms)}});
  Recorder recorder(destination, std::move(conditions), progress);
  for (const size_t level : options.streams) recorder.record(load.with_streams(level));
  double best = 0;
  for (size_t level = 1; options.sweep && level <= kMaxSweptStreams; level *= 2) {
    recorder.record(load.with_streams(level));
    const results::Check& last = recorder.run().checks.back();
    if (last.verdict == results::Verdict::kFail || last.values("throughput").front() < 1.1 * best) break;
    best = last.values("throughput").front();
  }
  for (const double rate : options.rates) recorder.record(load.at_rate(rate));
  if (options.cached_repeats > 0) recorder.record(load.cached());
  return recorder.finish();
}

}  // namespace shohin::load
