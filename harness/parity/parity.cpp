#include "harness/parity/parity.h"

#include <algorithm>
#include <numeric>

#include "reference/linear.h"

namespace shohin::parity {
namespace {

constexpr size_t kMinTokens = 4;
constexpr double kPassesToBeThorough = 4;

void require_same_shape(const Model& model, const Model& base) {
  const auto shape_of = [](const Config& c) {
    return std::tuple(c.architecture, c.recurrent, c.hidden_size, c.vocab_size, c.attention.num_kv_heads,
                      c.attention.head_dim, c.deltanet.head_dim, c.deltanet.num_key_heads, c.deltanet.num_value_heads);
  };
  if (shape_of(model.config()) != shape_of(base.config())) {
    fail("--base {} is another model than {}: their architectures, layers or widths differ", base.file().name(),
         model.file().name());
  }
}

// Estimates the seconds that the reference needs for one pass over the model, by timing one feed-forward sublayer.
double seconds_per_pass(const Model& model, const reference::Model& reference) {
  reference::Trial trial{.input = reference::Rows(1, reference.embed(0))};
  const Stopwatch watch;
  reference.run_sublayer(1, {}, std::array<size_t, 1>{0}, {&trial, 1});
  const Config& config = model.config();
  return watch.seconds() * static_cast<double>(model.parameters()) /
         static_cast<double>(3 * config.hidden_size * config.intermediate_size);
}

}  // namespace

std::vector<Token> Pair::tokens(size_t first, size_t count) const {
  std::vector<Token> taken(count);
  for (size_t i = 0; i < count; ++i) taken[i] = text[(first + i) % text.size()];
  return taken;
}

reference::Trial Pair::rounded_trial(size_t group) const {
  const CacheConfig& cache_config = engine.plan().cache_config;
  return {.rounding_group = group,
          .key_bits = is_quantized(cache_config.keys) ? bits_of(cache_config.keys) : 0,
          .value_bits = is_quantized(cache_config.values) ? bits_of(cache_config.values) : 0};
}

void check_input(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
                 std::span<const Token> text) {
  require_same_shape(model, base);
  if (text.empty()) fail("the text for parity has no tokens");
  make_plan(model, options_for_sublayers(model, engine_options, options)).require_memory();
}

void run(const Model& model, const Model& base, const EngineOptions& engine_options, const Options& options,
         std::span<const Token> text, Progress& progress, const std::function<void(results::Check)>& report,
         const std::function<void(Engine&)>& with_engine) {
  check_input(model, base, engine_options, options, text);
  const Plan plan = make_plan(model, options_for_sublayers(model, engine_options, options));
  progress.say(plan.describe());
  const reference::Model reference(base.file(), plan.threads);

  // parity.exact and parity.logits get half of the budget each. The first spends one pass on its decode step, and the
  // second runs each token twice.
  const double passes = static_cast<double>(options.budget_seconds) / 2 / seconds_per_pass(model, reference);
  const auto affordable = [&](double groups, size_t tokens_per_group) {
    const auto tokens = static_cast<size_t>(std::clamp(groups, 0.0, 1e6)) * tokens_per_group;
    return std::min({std::max(tokens, kMinTokens), options.max_tokens, plan.context});
  };
  const size_t exact_tokens = affordable(passes - 1, reference::kPositionsAtOnce);
  const size_t logit_tokens = affordable(passes, reference::kPositionsAtOnce / 2);

  const bool thorough = passes >= kPassesToBeThorough;

  results::Check logits;
  {
    Engine engine(model, plan);
    const Pair pair{engine, reference, text, progress, thorough};
    report(check_sublayers(pair, options));
    logits = check_logits(pair, logit_tokens);
    if (with_engine) with_engine(engine);
  }
  EngineOptions exact = engine_options;
  exact.exact = true;
  exact.slots = 1;
  exact.context = exact.batch = exact_tokens;
  const Plan exact_plan = make_plan(model, exact);
  progress.say(exact_plan.describe());
  Engine engine(model, exact_plan);
  report(check_exact({engine, reference, text, progress, thorough}, exact_tokens));
  report(std::move(logits));
}

}  // namespace shohin::parity
