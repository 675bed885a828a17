#include "harness/parity/self_check.h"

#include "harness/common/builtin.h"
#include "harness/parity/top_k.h"
#include "harness/soundness/outputs.h"
#include "harness/soundness/weights.h"

namespace shohin::parity {

results::Check self_check(Engine& engine, const Tokenizer& tokenizer, Progress& progress) {
  const std::vector<Token> text = tokenizer.encode(as_text(builtin_file("sample_text.txt")));
  const auto passes = [](const results::Check& check) { return check.verdict == results::Verdict::kPass; };
  if (results::Check check = soundness::check_weights_briefly(engine.model().file()); !passes(check)) return check;
  const reference::Model reference(engine.model().file(), engine.plan().threads);
  results::Check kernels = check_briefly({engine, reference, text, progress});
  if (!passes(kernels)) return kernels;
  if (results::Check check = soundness::check_logits_vary(engine, text); !passes(check)) return check;
  constexpr std::array<size_t, 2> kGreedyAndDefault = {1, 40};
  if (results::Check check = check_top_k(engine, text, kGreedyAndDefault); !passes(check)) return check;
  return kernels;
}

}  // namespace shohin::parity
