#pragma once

#include "harness/gate/prompts.h"

namespace shohin::gate {

constexpr double kDefaultMaxKl = 0.01;

struct AnswersCheck {
  results::Check check;
  // The candidate answered wherever the baseline did, so what is left is a difference that a user may accept.
  bool candidate_answered = true;
};

// The row gate.answers. Without a baseline it is inconclusive at best.
AnswersCheck judge_answers(std::span<const Prompt> prompts, const Answers* baseline, const Answers& candidate,
                           double max_kl);

}  // namespace shohin::gate
