#pragma once

#include <functional>

#include "harness/common/progress.h"
#include "reference/model.h"
#include "results/run.h"
#include "runtime/engine.h"

// Compares the engine with the reference in three checks: parity.blocks, parity.exact and parity.logits.
namespace shohin::parity {

struct Options {
  static constexpr size_t kMaxTokens = 2048;

  size_t depth = 0;  // The number of tokens that parity.blocks prefills first.
  // Extra batch sizes for parity.blocks. A GPU has different kernels for each power of two.
  std::vector<size_t> batches;
  size_t max_tokens = 64;       // The maximum for parity.exact and parity.logits.
  size_t budget_seconds = 150;  // Those two checks use fewer tokens if the reference would take longer than this.
};

// The engine, the reference and the text that both run. The text repeats if more tokens are needed.
struct Pair {
  Engine& engine;
  const reference::Model& reference;
  std::span<const Token> text;
  Progress& progress;
  // Every sublayer is compared at least once per check. If this is set, it is compared in both prefill and decode.
  bool thorough = true;

  std::vector<Token> tokens(size_t first, size_t count) const;
  // A reference trial that rounds activations to 8 bits in groups of this size, and quantizes KV as the engine does.
  reference::Trial rounded_trial(size_t group) const;
};

// Returns the user's engine options, with enough slots and context for the scenarios of check_sublayers().
EngineOptions options_for_sublayers(const Model& model, EngineOptions options, const Options& parity);

// Runs the engine with its serving kernels, and has the reference recompute each sublayer from the engine's own input
// and state.
results::Check check_sublayers(const Pair& pair, const Options& options);
// Like check_sublayers(), but for one sublayer of each kind, which takes seconds. It works with any engine, and resets
// the slot that it uses.
results::Check check_briefly(const Pair& pair);
// Like check_sublayers(), but for an engine in exact mode and with a fixed error limit.
results::Check check_exact(const Pair& pair, size_t tokens);
// Compares the logits of whole forward passes.
results::Check check_logits(const Pair& pair, size_t tokens);

// Fails if run() could not work with these arguments.
void check_input(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
                 std::span<const Token> text);

// Loads the engine as often as needed and runs all three. The reference reads `base`, which may be the model itself.
// `with_engine` may run more checks while the serving engine is loaded.
void run(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
         std::span<const Token> text, Progress& progress, const std::function<void(results::Check)>& report,
         const std::function<void(Engine&)>& with_engine = {});

}  // namespace shohin::parity
