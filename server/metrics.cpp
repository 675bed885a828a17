#include "server/metrics.h"

namespace shohin::server {
namespace {

constexpr double kFailingSeconds = 60;

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

template <class Number>
std::string single(std::string_view name, std::string_view help, Number value) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) + fmt::format("{} {}\n", name, value);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  ++counts_[static_cast<size_t>(std::ranges::lower_bound(kBounds, seconds) - kBounds.begin())];
  sum_ += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view help) const {
  std::string lines = heading(name, "histogram", help);
  size_t count = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    count += counts_[i];
    lines += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name,
                         i < kBounds.size() ? fmt::format("{}", kBounds[i]) : "+Inf", count);
  }
  return lines + fmt::format("{0}_sum {1}\n{0}_count {2}\n", name, sum_, count);
}

void Metrics::count_request(std::string_view route, int status) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{std::string(route), status}];
}

void Metrics::observe(const RequestStats& before, const Update& update) {
  const RequestStats& now = update.stats;
  const std::scoped_lock lock(mutex_);
  if (before.begun == 0 && now.begun > 0) queue_.add(now.begun);
  if (before.generated == 0 && now.generated > 0) first_token_.add(now.first_token);
  if (before.generated > 0 && now.generated > before.generated) between_tokens_.add(now.latest - before.latest);
  sums_.cached += now.cached - before.cached;
  sums_.prefilled += now.prefilled - before.prefilled;
  sums_.generated += now.generated - before.generated;
  sums_.reasoning += now.reasoning - before.reasoning;
  sums_.drafted += now.drafted - before.drafted;
  sums_.accepted += now.accepted - before.accepted;
  prefill_seconds_ += now.prefill_seconds() - before.prefill_seconds();
  decode_seconds_ += now.decode_seconds() - before.decode_seconds();
  if (update.finish != Finish::kNotYet) since_fault_.reset();
}

void Metrics::count_non_finite() {
  const std::scoped_lock lock(mutex_);
  ++non_finite_;
  since_fault_.emplace();
}

size_t Metrics::non_finite() const {
  const std::scoped_lock lock(mutex_);
  return non_finite_;
}

bool Metrics::failing() const {
  const std::scoped_lock lock(mutex_);
  return since_fault_ && since_fault_->seconds() < kFailingSeconds;
}

// The names that start with "llamacpp:" keep dashboards that were built for llama-server working.
std::string Metrics::text(const Scheduler::Load& load, size_t pages) const {
  const std::scoped_lock lock(mutex_);
  std::string lines =
      single("llamacpp:prompt_tokens_total", "Prompt tokens computed.", sums_.prefilled - sums_.cached) +
      single("llamacpp:prompt_seconds_total", "Time that requests spent in prefill.", prefill_seconds_) +
      single("llamacpp:tokens_predicted_total", "Tokens generated.", sums_.generated) +
      single("llamacpp:tokens_predicted_seconds_total", "Time that requests spent decoding, after their first token.",
             decode_seconds_) +
      single("llamacpp:requests_processing", "Requests that are running.", load.running) +
      single("llamacpp:requests_deferred", "Requests that are waiting for a slot.", load.waiting) +
      single("shohin_cached_tokens_total", "Prompt tokens taken from the prefix cache.", sums_.cached) +
      single("shohin_reasoning_tokens_total", "Generated tokens that were reasoning.", sums_.reasoning) +
      single("shohin_drafted_tokens_total", "Draft tokens proposed.", sums_.drafted) +
      single("shohin_accepted_tokens_total", "Draft tokens accepted.", sums_.accepted) +
      single("shohin_non_finite_logits_total", "Requests that failed because of non-finite logits.", non_finite_) +
      single("shohin_preemptions_total", "Requests preempted because KV pages ran out.", load.preemptions) +
      single("shohin_cached_prefixes", "Entries in the prefix cache.", load.cached_prefixes) +
      single("shohin_kv_pages", "Total KV pages, of 64 tokens each.", pages) +
      single("shohin_kv_pages_used", "KV pages held by requests and by the prefix cache.", pages - load.free_pages) +
      queue_.text("shohin_queue_seconds", "Time from a request's arrival until it gets a slot.") +
      first_token_.text("shohin_time_to_first_token_seconds", "Time from a request's arrival to its first token.") +
      between_tokens_.text("shohin_inter_token_seconds", "Time between consecutive tokens of a reply.") +
      heading("shohin_requests_total", "counter",
              "Requests by route and status; 499 means that the client disconnected.");
  for (const auto& [key, count] : requests_) {
    lines += fmt::format("shohin_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first, key.second, count);
  }
  return lines;
}

}  // namespace shohin::server
