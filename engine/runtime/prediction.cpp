#include "runtime/prediction.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shohin {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

bool allows(const Selection& selection, size_t token) {
  return selection.allowed.empty() || (selection.allowed[token / 32] >> token % 32 & 1) != 0;
}

bool allows_any_of_run(const Selection& selection, size_t run) {
  constexpr size_t kWords = kLogitRun / 32;
  if (selection.allowed.empty()) return true;
  const auto words = selection.allowed.subspan(run * kWords, std::min(kWords, selection.allowed.size() - run * kWords));
  return std::any_of(words.begin(), words.end(), [](uint32_t word) { return word != 0; });
}

float adjusted(float logit, const Adjustment& adjustment) {
  return (logit > 0 ? logit / adjustment.penalty : logit * adjustment.penalty) + adjustment.bias;
}

std::vector<float> whole_row(std::span<const float> logits, const Selection& selection) {
  std::vector<float> row(logits.begin(), logits.end());
  for (const Adjustment& adjustment : selection.adjustments) {
    float& logit = row[static_cast<size_t>(adjustment.token)];
    logit = adjusted(logit, adjustment);
  }
  for (size_t token = 0; !selection.allowed.empty() && token < row.size(); ++token) {
    if (!allows(selection, token)) row[token] = kMasked;
  }
  return row;
}

// The best few of the candidates that it is offered.
class BestFew {
 public:
  explicit BestFew(size_t count) : count_(count) {}

  // Nothing below this can get in any more.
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
  // Equal logits rank by token, so that the choice is repeatable.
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

// Runs are read from the highest top down, and most never are: reading a whole row costs a large GPU 5% of a step.
std::vector<Candidate> best_of(const Logits& logits, const Selection& selection) {
  BestFew best(std::min(selection.top, logits.values.size()));
  for (const Adjustment& adjustment : selection.adjustments) {
    const auto token = static_cast<size_t>(adjustment.token);
    if (allows(selection, token)) best.offer({adjustment.token, adjusted(logits.values[token], adjustment)});
  }
  std::vector<std::pair<float, size_t>> runs;
  runs.reserve(logits.runs.size());
  for (size_t run = 0; run < logits.runs.size(); ++run) {
    if (allows_any_of_run(selection, run)) runs.emplace_back(logits.runs[run].top, run);
  }
  std::make_heap(runs.begin(), runs.end());
  for (; !runs.empty() && runs.front().first >= best.floor(); runs.pop_back()) {
    std::pop_heap(runs.begin(), runs.end());
    const size_t first = runs.back().second * kLogitRun;
    for (size_t token = first; token < std::min(first + kLogitRun, logits.values.size()); ++token) {
      if (logits.values[token] < best.floor() || !allows(selection, token)) continue;
      if (std::ranges::binary_search(selection.adjustments, static_cast<Token>(token), {}, &Adjustment::token))
        continue;
      best.offer({static_cast<Token>(token), logits.values[token]});
    }
  }
  return std::move(best).best_first();
}

float log_sum_exp(const Logits& logits, const Selection& selection, float top) {
  double total = 0;
  if (selection.allowed.empty() && selection.adjustments.empty()) {
    for (const RunSummary& run : logits.runs) total += run.total * std::exp(run.top - top);
  } else {
    for (const float logit : whole_row(logits.values, selection)) total += std::exp(logit - top);
  }
  return top + static_cast<float>(std::log(total));
}

}  // namespace

void check_selection(const Selection& selection, size_t vocabulary) {
  if (!selection.allowed.empty() && selection.allowed.size() != ceil_div(vocabulary, 32)) {
    fail("the mask has {} words, and a vocabulary of {} needs {}", selection.allowed.size(), vocabulary,
         ceil_div(vocabulary, 32));
  }
  Token previous = -1;
  for (const Adjustment& adjustment : selection.adjustments) {
    if (adjustment.token < 0 || static_cast<size_t>(adjustment.token) >= vocabulary) {
      fail("a bias names token {}, outside the vocabulary of {}", adjustment.token, vocabulary);
    }
    if (adjustment.token <= previous) fail("the biases must ascend by token");
    previous = adjustment.token;
  }
}

Prediction select(const Logits& logits, const Selection& selection) {
  if (selection.top == 0) return {.logits = whole_row(logits.values, selection)};
  for (const RunSummary& run : logits.runs) {
    if (!std::isfinite(run.top + run.total)) throw NonFiniteLogits();
  }
  Prediction prediction{.top = best_of(logits, selection)};
  if (prediction.top.empty()) throw NoTokenLeft();
  if (selection.with_log_sum_exp) prediction.log_sum_exp = log_sum_exp(logits, selection, prediction.top[0].logit);
  return prediction;
}

std::optional<Prediction> select(const Shortlist& shortlist, const Selection& selection) {
  const auto may_raise = [](const Adjustment& a) { return a.bias > 0 || a.penalty < 1; };
  const bool is_plain = selection.allowed.empty() && selection.adjustments.empty();
  if (selection.top == 0 || selection.top > shortlist.candidates.size() ||
      !std::isfinite(shortlist.row.top + shortlist.row.total) || (selection.with_log_sum_exp && !is_plain) ||
      std::ranges::any_of(selection.adjustments, may_raise)) {
    return {};
  }
  BestFew best(selection.top);
  for (Candidate candidate : shortlist.candidates) {
    const auto adjustment = std::ranges::lower_bound(selection.adjustments, candidate.token, {}, &Adjustment::token);
    if (adjustment != selection.adjustments.end() && adjustment->token == candidate.token)
      candidate.logit = adjusted(candidate.logit, *adjustment);
    if (candidate.logit >= shortlist.floor && allows(selection, static_cast<size_t>(candidate.token)))
      best.offer(candidate);
  }
  Prediction prediction{.top = std::move(best).best_first()};
  if (prediction.top.size() < selection.top) return {};
  if (selection.with_log_sum_exp) prediction.log_sum_exp = shortlist.row.top + std::log(shortlist.row.total);
  return prediction;
}

}  // namespace shohin
