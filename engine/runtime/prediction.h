#pragma once

#include <span>
#include <vector>

#include "cpu/kernels.h"
#include "model/config.h"

namespace shohin {

struct Candidate {
  Token token = 0;
  float logit = 0;
};

// What to make of a row of logits.
struct Selection {
  size_t top = 0;  // 0 asks for the whole row.
  // Applied first. A token whose bit is clear (lowest bit first) gets minus infinity; an empty mask allows all.
  std::span<const uint32_t> allowed;
  std::span<const Candidate> biases;
};

struct Prediction {
  std::vector<float> logits;   // If the whole row was asked for,
  std::vector<Candidate> top;  // or else these, best first, without the masked ones,
  float log_sum_exp = 0;       // and this, over the whole row.
};

void check_selection(const Selection& selection, size_t vocabulary);
// Choosing from logits that are not finite is an error. A whole row is handed over as it is, for the caller to judge.
Prediction select(const cpu::Kernels& kernels, std::span<const float> logits, const Selection& selection);

}  // namespace shohin
