#pragma once

#include <functional>

#include "harness/common/progress.h"
#include "reference/model.h"
#include "results/run.h"
#include "runtime/engine.h"

// The engine held against the reference, in three parts.
namespace shohin::parity {

struct Options {
  static constexpr size_t kMaxTokens = 2048;

  size_t depth = 0;             // Tokens that the blocks part prefills first.
  std::vector<size_t> batches;  // More sizes for that part. A GPU has kernels of its own for each power of two.
  size_t max_tokens = 64;       // For the exact and the logits part,
  size_t budget_seconds = 150;  // which take fewer if the reference would need longer than this for both.
};

// The two sides, and the text that both are given. It is read round and round.
struct Pair {
  Engine& engine;
  const reference::Model& reference;
  std::span<const Token> text;
  Progress& progress;
  // Every block is compared once in each part. If this is set, it is compared both in prefill and in decode.
  bool thorough = true;

  std::vector<Token> tokens(size_t first, size_t count) const;
  // The reference with 8-bit activations in such groups, and with KV as coarse as the engine's.
  reference::Trial rounded_trial(size_t group) const;
};

// The engine that the blocks part needs, which is the user's with room for its scenarios.
EngineOptions options_for_sublayers(const Model& model, EngineOptions options, const Options& parity);

// Each block recomputed from the engine's own input and state, while the engine runs its serving kernels.
results::Check check_sublayers(const Pair& pair, const Options& options);
// The same for one block of each sort, which takes seconds. Any engine will do, and it is left empty.
results::Check check_briefly(const Pair& pair);
// The same against an engine in exact mode, to a fixed limit.
results::Check check_exact(const Pair& pair, size_t tokens);
// Whole forward passes on both sides.
results::Check check_logits(const Pair& pair, size_t tokens);

// Fails if run() could not work with these.
void check_input(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
                 std::span<const Token> text);

// Loads the engine as often as needed and runs all three. The reference reads `base`, which may be the model itself.
// `with_engine` may run more checks while the serving engine is loaded.
void run(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
         std::span<const Token> text, Progress& progress, const std::function<void(results::Check)>& report,
         const std::function<void(Engine&)>& with_engine = {});

}  // namespace shohin::parity
