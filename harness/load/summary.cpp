// Turns a level's answers into a row with its samples.
#include <fmt/format.h>

#include "harness/load/load.h"
#include "results/statistics.h"

namespace shohin::load {
namespace {

using results::Check;
using results::Verdict;

std::string milliseconds(const Check& check, const char* metric, double rank) {
  const std::vector<double> values = check.values(metric);
  return values.empty() ? "-" : fmt::format("{:.1f}", 1e3 * results::percentile(values, rank));
}

// Counts the requests that failed or that did not measure what was asked for.
struct RequestProblems {
  size_t failed = 0;
  size_t cached = 0;
  size_t cut = 0;
  size_t short_replies = 0;
  std::string first_error;

  bool note_failure(Check& check, const Answer& answer, const std::string& subject) {
    const std::string error = !answer.error.empty()   ? answer.error
                              : answer.finish.empty() ? "the stream ended without a finish_reason"
                                                      : "";
    if (error.empty()) return false;
    if (failed++ == 0) first_error = error;
    if (failed <= 10) check.transcripts.push_back({subject, to_text({{"why", error}, {"wire", answer.wire}})});
    return true;
  }

  void report_to(Check& check, size_t requests) const {
    std::vector<std::string> said;
    if (failed > 0)
      said.push_back(fmt::format("{} of {} requests failed, the first with {}", failed, requests, first_error));
    if (cut > 0) said.push_back(fmt::format("the server cut {} prompts short", cut));
    if (short_replies > 0)
      said.push_back(fmt::format("{} replies are short, as from a server without ignore_eos", short_replies));
    if (cached > 0) said.push_back(fmt::format("{} prompts were not cold, and have no TTFT", cached));
    if (failed + cached < requests && check.values("ttft").empty())
      said.emplace_back("no reply had any text to time; raise -n");
    if (said.empty()) return;
    check.verdict = failed > 0 ? Verdict::kFail : Verdict::kInconclusive;
    check.reason = fmt::format("{}; {}", fmt::join(said, "; "), check.reason);
  }
};

void add_answer(Check& check, const Answer& answer, const std::string& subject, bool cold) {
  const auto add = [&](const char* metric, const auto& value, const char* unit) {
    if (value) check.samples.push_back({metric, subject, static_cast<double>(*value), unit});
  };
  if (cold && !answer.chunk_times.empty()) add("ttft", &answer.chunk_times.front(), "s");
  if (cold) add("first_visible", answer.first_visible, "s");
  add("tpot", time_per_output_token(answer), "s");
  add("latency", &answer.seconds, "s");
  add("prompt_tokens", answer.prompt_tokens, "tokens");
  add("cached_tokens", answer.cached_tokens, "tokens");
  add("output_tokens", answer.output_tokens, "tokens");
  for (size_t i = 1; i < answer.chunk_times.size(); ++i)
    add("itl", std::optional(answer.chunk_times[i] - answer.chunk_times[i - 1]), "s");
}

}  // namespace

Check summarize(const Level& level, const RequestMaker& maker, const Options& options) {
  Check check{"load." + level.name, Verdict::kPass};
  RequestProblems problems;
  double tokens = 0;
  double good = 0;
  for (size_t i = 0; i < level.answers.size(); ++i) {
    const Answer& answer = level.answers[i];
    const std::string subject = fmt::format("request {}", i + 1);
    if (problems.note_failure(check, answer, subject)) continue;
    problems.cached += maker.was_cached(answer) ? 1U : 0U;
    problems.cut += maker.was_cut(answer) ? 1U : 0U;
    problems.short_replies += maker.is_short(answer) ? 1U : 0U;
    add_answer(check, answer, subject, !maker.was_cached(answer));
    tokens += static_cast<double>(answer.output_tokens.value_or(0));
    const bool in_time = !answer.chunk_times.empty() &&
                         1e3 * answer.chunk_times.front() <= static_cast<double>(options.max_ttft_ms) &&
                         1e3 * time_per_output_token(answer).value_or(0) <= static_cast<double>(options.max_tpot_ms);
    good += in_time ? 1 : 0;
  }
  check.samples.push_back({"throughput", "all", tokens / level.seconds, "tokens/s"});
  check.samples.push_back({"goodput", "all", good / level.seconds, "requests/s"});
  check.reason =
      fmt::format("{:.1f} tokens/s; TTFT {} ms, visible {} ms; TPOT {} ms; goodput {:.2f}/s", tokens / level.seconds,
                  milliseconds(check, "ttft", 50), milliseconds(check, "first_visible", 50),
                  milliseconds(check, "tpot", 50), good / level.seconds);
  check.coverage =
      fmt::format("{} requests; between chunks p50 {}, p95 {}, p99 {} ms; TTFT p99 {} ms; cold by a unique opening, {}",
                  level.answers.size(), milliseconds(check, "itl", 50), milliseconds(check, "itl", 95),
                  milliseconds(check, "itl", 99), milliseconds(check, "ttft", 99),
                  check.values("cached_tokens").empty() ? "unproved: the server gives no cached counts"
                                                        : "and by the server's cached counts");
  problems.report_to(check, level.answers.size());
  return check;
}

Check summarize_cached(std::span<const Answer> answers, const RequestMaker& maker) {
  Check check{"load.cached", Verdict::kPass};
  RequestProblems problems;
  bool reused = false;
  for (size_t i = 0; i < answers.size(); ++i) {
    const std::string subject = fmt::format("request {}", i + 1);
    if (problems.note_failure(check, answers[i], subject)) continue;
    add_answer(check, answers[i], subject, true);
    reused |= maker.was_cached(answers[i]);
  }
  const std::vector<double> cached = check.values("cached_tokens");
  check.reason = fmt::format("TTFT {} ms", milliseconds(check, "ttft", 50));
  check.coverage = fmt::format("median of {} prompts sent a second time; {}", answers.size(),
                               cached.empty() ? "the server gives no cached counts"
                               : reused       ? fmt::format("{:.0f} tokens were cached", results::median(cached))
                                              : "the server cached no more than the template's start");
  problems.report_to(check, answers.size());
  return check;
}

}  // namespace shohin::load
