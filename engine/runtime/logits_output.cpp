#include "runtime/logits_output.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shohin {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

bool allows(const LogitsRequest& logits_request, size_t token) {
  return logits_request.allowed.empty() || ((logits_request.allowed[token / 32] >> (token % 32)) & 1) != 0;
}

bool allows_any_of_run(const LogitsRequest& logits_request, size_t run) {
  constexpr size_t kWords = kLogitRun / 32;
  if (logits_request.allowed.empty()) return true;
  const auto words =
      logits_request.allowed.subspan(run * kWords, std::min(kWords, logits_request.allowed.size() - run * kWords));
  return std::any_of(words.begin(), words.end(), [](uint32_t word) { return word != 0; });
}

float adjusted(float logit, const Adjustment& adjustment) {
  return (logit > 0 ? logit / adjustment.penalty : logit * adjustment.penalty) + adjustment.bias;
}

std::vector<float> whole_row(std::span<const float> logits, const LogitsRequest& logits_request) {
  std::vector<float> row(logits.begin(), logits.end());
  for (const Adjustment& adjustment : logits_request.adjustments) {
    float& logit = row[static_cast<size_t>(adjustment.token)];
    logit = adjusted(logit, adjustment);
  }
  for (size_t token = 0; !logits_request.allowed.empty() && token < row.size(); ++token) {
    if (!allows(logits_request, token)) row[token] = kMasked;
  }
  return row;
}

// Keeps the best `count` of the candidates that it is offered.
class BestFew {
 public:
  explicit BestFew(size_t count) : count_(count) {}

  // A candidate with a logit below this can no longer be among the best.
  float floor() const { return floor_; }

  void offer(Candidate candidate) {
    if (candidate.logit < floor_) return;
    kept_.push_back(candidate);
    if (kept_.size() >= 2 * count_) cut();
  }

  std::vector<Candidate> best_first() && {
    if (kept_.size() > count_) cut();
    std::sort(kept_.begin(), kept_.end(), kRanksBefore);
    return std::move(kept_);
  }

 private:
  // Ties go to the lower token id, so that the result is repeatable.
  static constexpr auto kRanksBefore = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
  };

  void cut() {
    std::nth_element(kept_.begin(), kept_.begin() + static_cast<ptrdiff_t>(count_ - 1), kept_.end(), kRanksBefore);
    kept_.resize(count_);
    floor_ = kept_.back().logit;
  }

  size_t count_;
  float floor_ = std::numeric_limits<float>::lowest();
  std::vector<Candidate> kept_;
};

// Visits the runs in descending order of their maximum, and stops when no further run can contribute. Most runs are
// never read, which matters because reading a whole row costs 5% of a step on a large GPU.
std::vector<Candidate> best_of(const Logits& logits, const LogitsRequest& logits_request) {
  BestFew best(std::min(logits_request.top, logits.values.size()));
  for (const Adjustment& adjustment : logits_request.adjustments) {
    const auto token = static_cast<size_t>(adjustment.token);
    if (allows(logits_request, token)) best.offer({adjustment.token, adjusted(logits.values[token], adjustment)});
  }
  std::vector<std::pair<float, size_t>> runs;
  runs.reserve(logits.runs.size());
  for (size_t run = 0; run < logits.runs.size(); ++run) {
    if (allows_any_of_run(logits_request, run)) runs.emplace_back(logits.runs[run].top, run);
  }
  std::make_heap(runs.begin(), runs.end());
  for (; !runs.empty() && runs.front().first >= best.floor(); runs.pop_back()) {
    std::pop_heap(runs.begin(), runs.end());
    const size_t first = runs.back().second * kLogitRun;
    for (size_t token = first; token < std::min(first + kLogitRun, logits.values.size()); ++token) {
      if (logits.values[token] < best.floor() || !allows(logits_request, token)) continue;
      if (std::ranges::binary_search(logits_request.adjustments, static_cast<Token>(token), {}, &Adjustment::token))
        continue;
      best.offer({static_cast<Token>(token), logits.values[token]});
    }
  }
  return std::move(best).best_first();
}

float log_sum_exp(const Logits& logits, const LogitsRequest& logits_request, float top) {
  double total = 0;
  if (logits_request.allowed.empty() && logits_request.adjustments.empty()) {
    for (const RunSummary& run : logits.runs) total += run.total * std::exp(run.top - top);
  } else {
    for (const float logit : whole_row(logits.values, logits_request)) total += std::exp(logit - top);
  }
  return top + static_cast<float>(std::log(total));
}

}  // namespace

void check_logits_request(const LogitsRequest& logits_request, size_t vocab_size) {
  if (!logits_request.allowed.empty() && logits_request.allowed.size() != ceil_div(vocab_size, 32)) {
    fail("the mask has {} words, and a vocabulary of {} needs {}", logits_request.allowed.size(), vocab_size,
         ceil_div(vocab_size, 32));
  }
  Token previous = -1;
  for (const Adjustment& adjustment : logits_request.adjustments) {
    if (adjustment.token < 0 || static_cast<size_t>(adjustment.token) >= vocab_size) {
      fail("a bias names token {}, outside the vocabulary of {}", adjustment.token, vocab_size);
    }
    if (adjustment.token <= previous) fail("the biases must ascend by token");
    previous = adjustment.token;
  }
}

LogitsOutput select(const Logits& logits, const LogitsRequest& logits_request) {
  if (logits_request.top == 0) return {.logits = whole_row(logits.values, logits_request)};
  for (const RunSummary& run : logits.runs) {
    if (!std::isfinite(run.top + run.total)) throw NonFiniteLogits();
  }
  LogitsOutput logits_output{.top = best_of(logits, logits_request)};
  if (logits_output.top.empty()) throw NoTokenLeft();
  if (logits_request.with_log_sum_exp)
    logits_output.log_sum_exp = log_sum_exp(logits, logits_request, logits_output.top[0].logit);
  return logits_output;
}

std::optional<LogitsOutput> select(const TopK& top_k, const LogitsRequest& logits_request) {
  const auto may_raise = [](const Adjustment& a) { return a.bias > 0 || a.penalty < 1; };
  const bool is_plain = logits_request.allowed.empty() && logits_request.adjustments.empty();
  if (logits_request.top == 0 || logits_request.top > top_k.candidates.size() ||
      !std::isfinite(top_k.row.top + top_k.row.total) || (logits_request.with_log_sum_exp && !is_plain) ||
      std::ranges::any_of(logits_request.adjustments, may_raise)) {
    return {};
  }
  BestFew best(logits_request.top);
  for (Candidate candidate : top_k.candidates) {
    const auto adjustment =
        std::ranges::lower_bound(logits_request.adjustments, candidate.token, {}, &Adjustment::token);
    if (adjustment != logits_request.adjustments.end() && adjustment->token == candidate.token)
      candidate.logit = adjusted(candidate.logit, *adjustment);
    if (candidate.logit >= top_k.floor && allows(logits_request, static_cast<size_t>(candidate.token)))
      best.offer(candidate);
  }
  LogitsOutput logits_output{.top = std::move(best).best_first()};
  if (logits_output.top.size() < logits_request.top) return {};
  if (logits_request.with_log_sum_exp) logits_output.log_sum_exp = top_k.row.top + std::log(top_k.row.total);
  return logits_output;
}

}  // namespace shohin
