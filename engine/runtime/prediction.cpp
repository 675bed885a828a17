#include "runtime/prediction.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shohin {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

std::vector<float> adjusted(std::span<const float> logits, const Selection& selection) {
  std::vector<float> row(logits.begin(), logits.end());
  for (const Candidate& bias : selection.biases) row[static_cast<size_t>(bias.token)] += bias.logit;
  for (size_t token = 0; !selection.allowed.empty() && token < row.size(); ++token) {
    if ((selection.allowed[token / 32] >> token % 32 & 1) == 0) row[token] = kMasked;
  }
  return row;
}

// Equal logits rank by token, so that the choice is repeatable.
bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
}

std::vector<Candidate> best_of(const cpu::Kernels& kernels, std::span<const float> logits, size_t count) {
  constexpr size_t kRun = 128;
  std::vector<Candidate> heap;  // The worst is in front.
  float floor = kMasked;
  for (size_t first = 0; first < logits.size(); first += kRun) {
    const size_t end = std::min(first + kRun, logits.size());
    if (kernels.maximum(&logits[first], end - first) <= floor) continue;
    for (size_t token = first; token < end; ++token) {
      if (logits[token] <= floor) continue;
      heap.push_back({static_cast<Token>(token), logits[token]});
      std::push_heap(heap.begin(), heap.end(), ranks_before);
      if (heap.size() > count) {
        std::pop_heap(heap.begin(), heap.end(), ranks_before);
        heap.pop_back();
      }
      if (heap.size() == count) floor = heap.front().logit;
    }
  }
  std::sort_heap(heap.begin(), heap.end(), ranks_before);
  return heap;
}

}  // namespace

void check_selection(const Selection& selection, size_t vocabulary) {
  if (!selection.allowed.empty() && selection.allowed.size() != ceil_div(vocabulary, 32)) {
    fail("the mask has {} words, and a vocabulary of {} needs {}", selection.allowed.size(), vocabulary,
         ceil_div(vocabulary, 32));
  }
  for (const Candidate& bias : selection.biases) {
    if (bias.token < 0 || static_cast<size_t>(bias.token) >= vocabulary) {
      fail("a bias names token {}, outside the vocabulary of {}", bias.token, vocabulary);
    }
  }
}

Prediction select(const cpu::Kernels& kernels, std::span<const float> logits, const Selection& selection) {
  if (selection.top == 0) return {.logits = adjusted(logits, selection)};
  std::vector<float> row;
  if (!selection.allowed.empty() || !selection.biases.empty()) logits = row = adjusted(logits, selection);
  const float top = kernels.maximum(logits.data(), logits.size());
  if (top == kMasked) fail("the mask and the biases leave no token to choose");
  const float log_sum_exp = top + std::log(kernels.exponentials(logits.data(), top, logits.size(), nullptr));
  if (!std::isfinite(log_sum_exp)) fail("the model gave logits that are not finite; run `shohin check` on it");
  return {.top = best_of(kernels, logits, selection.top), .log_sum_exp = log_sum_exp};
}

}  // namespace shohin
