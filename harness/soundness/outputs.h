#pragma once

#include "harness/common/progress.h"
#include "results/run.h"
#include "runtime/engine.h"

// Both checks use the engine's first slot, and leave it empty.
namespace shohin::soundness {

// The row model.logits. It fails if the logits are not finite, are the same for every token, or ignore the input.
results::Check check_logits_vary(Engine& engine, std::span<const Token> text);

// The row model.perplexity. It fails a model that predicts the text little better than chance. A model with random
// weights or a toy vocabulary cannot be expected to do better, so it gets no such row.
bool can_judge_perplexity(const Model& model);
results::Check check_perplexity(Engine& engine, std::span<const Token> text, Progress& progress);

}  // namespace shohin::soundness
