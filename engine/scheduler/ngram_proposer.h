#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/plan.h"

namespace shohin {

// Guesses that a text goes on as it did where its last tokens stood before, and says how many of those guesses are
// worth a larger step. Every token shows whether a guess would have been right, so learning that costs no step.
class NgramProposer {
 public:
  // The text's last `length` tokens also come just before `next`.
  struct Match {
    size_t next = 0;
    size_t length = 0;
  };

  // A model with recurrent state has to run the accepted tokens again after a wrong guess.
  NgramProposer(const DraftOptions& options, bool reruns) : options_(options), reruns_(reruns) {}

  bool enabled() const { return options_.max_tokens > 0; }
  // The text has grown by one token since `before`.
  Match follow(std::span<const Token> text, Match before);
  // For a step that has to run `pending` tokens anyway. Empty if no draft pays.
  std::vector<Token> propose(std::span<const Token> text, Match match, size_t pending, size_t room) const;
  void observe_step(size_t tokens, double seconds);

 private:
  static size_t class_of(size_t length);
  double cost(size_t tokens) const;

  DraftOptions options_;
  bool reruns_;
  std::array<double, 5> hit_rates_ = {0.3, 0.5, 0.7, 0.8, 0.9};  // By class of length.
  std::array<double, kMaxLogitsRows + 1> seconds_{};             // By tokens, and 0 if unknown.
  std::array<bool, kMaxLogitsRows + 1> has_run_{};
};

}  // namespace shohin
