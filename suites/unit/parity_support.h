#pragma once

#include "harness/parity/parity.h"
#include "suites/unit/support.h"

namespace shohin::test {

// The blocks, the exact and the logits part.
inline std::vector<results::Check> run_parity(const Model& model, const Model& base, const EngineOptions& options,
                                              std::span<const Token> text, size_t depth = 0) {
  std::vector<results::Check> checks;
  Progress silent;
  parity::run(model, base, options, {.depth = depth, .max_tokens = 16, .budget_seconds = 100000}, text, silent,
              [&](results::Check check) { checks.push_back(std::move(check)); });
  return checks;
}

inline void expect_parity(const Model& model, const EngineOptions& options, size_t depth = 0) {
  const auto checks = run_parity(model, model, options, random_tokens(200, model.config().vocab_size, 1), depth);
  ASSERT_EQ(checks.size(), 3);
  for (const results::Check& check : checks)
    EXPECT_EQ(check.verdict, results::Verdict::kPass) << check.name << ": " << check.reason;
}

}  // namespace shohin::test
