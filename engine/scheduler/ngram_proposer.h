#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/plan.h"

namespace shohin {

// Drafts tokens by n-gram lookup (prompt lookup decoding): it finds an earlier occurrence of the text's last tokens,
// and proposes what followed them. It also decides how many draft tokens are worth the larger step. Each generated
// token shows whether a draft would have been accepted, so acceptance rates are learned without running any drafts.
class NgramProposer {
 public:
  // The last `length` tokens of the text also occur just before position `next`.
  struct Match {
    size_t next = 0;
    size_t length = 0;
  };

  // `reruns` is true for a recurrent model, which has to run the accepted tokens again after a rejection.
  NgramProposer(const DraftOptions& options, bool reruns) : options_(options), reruns_(reruns) {}

  bool enabled() const { return options_.max_tokens > 0; }
  // Updates the match and the acceptance rates after the text has grown by one token.
  Match follow(std::span<const Token> text, Match before);
  // Drafts up to `room` tokens for a step that already has `pending` tokens. Returns none if drafting would not pay.
  std::vector<Token> propose(std::span<const Token> text, Match match, size_t pending, size_t room) const;
  void observe_step(size_t tokens, double seconds);

 private:
  static size_t class_of(size_t length);
  double cost(size_t tokens) const;

  DraftOptions options_;
  bool reruns_;
  std::array<double, 5> hit_rates_ = {0.3, 0.5, 0.7, 0.8, 0.9};  // Acceptance rates, indexed by class_of(match length).
  std::array<double, kMaxLogitsRows + 1> seconds_{};             // Step times by number of tokens, or 0 if unknown.
  std::array<bool, kMaxLogitsRows + 1> has_run_{};
};

}  // namespace shohin
