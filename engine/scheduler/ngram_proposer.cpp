#include "scheduler/ngram_proposer.h"

#include <algorithm>
#include <cmath>

namespace shohin {
namespace {

constexpr size_t kLongMatch = 8;
constexpr double kLearningRate = 0.1;
constexpr double kMinTokenCost = 0.05;
constexpr double kUntriedTokenCost = 0.1;
constexpr double kMinSpeedUp = 1.05;

// Finds the longest earlier occurrence of the text's last tokens, up to kLongMatch of them. Ties go to the most recent.
NgramProposer::Match find_ngram(std::span<const Token> text) {
  NgramProposer::Match best;
  for (size_t next = text.size() - 1; next > 0 && best.length < kLongMatch; --next) {
    size_t length = 0;
    while (length < std::min(next, kLongMatch) && text[next - 1 - length] == text[text.size() - 1 - length]) ++length;
    if (length > best.length) best = {next, length};
  }
  return best;
}

}  // namespace

size_t NgramProposer::class_of(size_t length) { return length >= kLongMatch ? 4 : std::min<size_t>(length, 4) - 1; }

NgramProposer::Match NgramProposer::follow(std::span<const Token> text, Match before) {
  if (before.length == 0) return find_ngram(text);
  const bool hit = text[before.next] == text.back();
  double& rate = hit_rates_[class_of(before.length)];
  rate += kLearningRate * ((hit ? 1 : 0) - rate);
  const Match continued = hit ? Match{before.next + 1, before.length + 1} : Match{};
  const Match found = continued.length < kLongMatch ? find_ngram(text) : Match{};
  return found.length > continued.length ? found : continued;
}

// Returns the time of a step with this many tokens, relative to a step with one.
double NgramProposer::cost(size_t tokens) const {
  if (options_.token_cost) return 1 + *options_.token_cost * static_cast<double>(tokens - 1);
  size_t timed = std::min(tokens, kMaxLogitsRows);
  while (timed > 1 && seconds_[timed] == 0) --timed;
  const double min_cost = 1 + kMinTokenCost * static_cast<double>(timed - 1);
  return std::max(min_cost, seconds_[timed] / seconds_[1]) + kUntriedTokenCost * static_cast<double>(tokens - timed);
}

// Chooses the draft length with the most expected tokens per unit of time.
std::vector<Token> NgramProposer::propose(std::span<const Token> text, Match match, size_t pending, size_t room) const {
  if (match.length == 0 || (!options_.token_cost && seconds_[1] == 0)) return {};
  size_t best_count = 0;
  double best_rate = kMinSpeedUp / cost(pending);
  double all_right = 1;
  double expected = 1;
  for (size_t count = 1; count <= std::min(room, options_.max_tokens); ++count) {
    all_right *= hit_rates_[class_of(match.length + count - 1)];
    expected += all_right;
    const double rerun = reruns_ ? cost(pending + static_cast<size_t>(std::lround(expected))) - 1 : 0;
    const double rate = expected / (cost(pending + count) + (1 - all_right) * rerun);
    if (rate > best_rate) std::tie(best_rate, best_count) = std::pair(rate, count);
  }
  // A match that runs into the end of the text continues periodically.
  std::vector<Token> draft(best_count);
  for (size_t i = 0; i < best_count; ++i) draft[i] = text[match.next + i % (text.size() - match.next)];
  return draft;
}

void NgramProposer::observe_step(size_t tokens, double seconds) {
  // Old timings slowly shrink, so that a batch size that once seemed slow is eventually tried again.
  constexpr double kFading = 0.999;
  for (size_t other = 2; other < seconds_.size(); ++other) seconds_[other] *= kFading;
  // The first step of each size is ignored, because a GPU builds its pipelines then. Later steps may be delayed by
  // chance, so the estimate falls at once but rises slowly.
  if (!std::exchange(has_run_.at(tokens), true)) return;
  double& known = seconds_[tokens];
  known = known == 0 ? seconds : std::min(seconds, known + (std::min(seconds, 2 * known) - known) / 4);
}

}  // namespace shohin
