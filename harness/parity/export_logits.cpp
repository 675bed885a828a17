#include "harness/parity/export_logits.h"

#include "harness/parity/npy.h"
#include "reference/model.h"
#include "runtime/engine.h"

namespace shohin {
namespace {

void require_fit(const Model& model, std::span<const Token> tokens) {
  if (tokens.empty()) fail("there are no tokens to run");
  if (tokens.size() > model.config().context_length) {
    fail("{} tokens do not fit in the model's context of {}", tokens.size(), model.config().context_length);
  }
}

}  // namespace

void export_reference_logits(const Model& model, std::span<const Token> tokens, size_t threads,
                             const std::filesystem::path& out, const std::filesystem::path& sublayers,
                             Progress& progress) {
  require_fit(model, tokens);
  const Config& config = model.config();
  NpyWriter logits_file(out, std::array{tokens.size(), config.vocab_size});
  std::optional<NpyWriter> sublayers_file;
  if (!sublayers.empty())
    sublayers_file.emplace(sublayers, std::array{model.head_index(), tokens.size(), config.hidden_size});
  const auto write_sublayer = [&](size_t sublayer, std::span<const reference::Trial> trials) {
    progress.tick("the reference is at " + model.sublayers()[sublayer].name);
    if (!sublayers_file || sublayer == model.head_index()) return;
    for (const reference::Vector& row : trials.front().output) sublayers_file->write(row);
  };
  for (const reference::Vector& row : reference::Model(model.file(), threads).logits(tokens, write_sublayer)) {
    logits_file.write(row);
  }
  logits_file.commit();
  if (sublayers_file) sublayers_file->commit();
}

void export_engine_logits(const Model& model, std::span<const Token> tokens, EngineOptions options,
                          const std::filesystem::path& out, Progress& progress) {
  require_fit(model, tokens);
  NpyWriter file(out, std::array{tokens.size(), model.config().vocab_size});
  if (options.context == 0) options.context = tokens.size();
  const Plan plan = make_plan(model, options);
  progress.say(plan.describe());
  Engine engine(model, plan);
  for (size_t done = 0; done < tokens.size(); done += plan.cache_config.max_batch_tokens) {
    progress.tick(fmt::format("at token {} of {}", done, tokens.size()));
    const auto batch = tokens.subspan(done, std::min(plan.cache_config.max_batch_tokens, tokens.size() - done));
    for (const LogitsOutput& row : engine.predict_each(0, batch)) file.write(row.logits);
  }
  file.commit();
}

}  // namespace shohin
