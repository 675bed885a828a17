#include "harness/parity/extended.h"

#include <numeric>

#include "harness/parity/divergence.h"
#include "results/evidence.h"
#include "results/statistics.h"

namespace shohin::parity {
namespace {

// Runs the tokens from an empty sequence, and passes the log-probabilities at each wanted position to `take`.
void predict_at(Engine& engine, std::span<const Token> tokens, std::span<const size_t> wanted, Progress& progress,
                const std::function<void(size_t position, const reference::Vector&)>& take) {
  constexpr size_t kRowsAtOnce = 64;
  engine.reset(0);
  for (size_t first = 0; !wanted.empty();) {
    const size_t end = std::min(first + engine.plan().cache_config.max_batch_tokens,
                                wanted[std::min(kRowsAtOnce, wanted.size()) - 1] + 1);
    SequenceInput input{0, tokens.subspan(first, end - first)};
    for (; !wanted.empty() && wanted.front() < end; wanted = wanted.subspan(1))
      input.wanted.push_back(wanted.front() - first);
    const std::vector<LogitsOutput> rows = std::move(engine.forward({&input, 1}).front());
    for (size_t i = 0; i < rows.size(); ++i)
      take(first + input.wanted[i], log_probabilities({rows[i].logits.begin(), rows[i].logits.end()}));
    progress.tick(fmt::format("parity: at position {} of {}", first = end, tokens.size()));
  }
}

results::Check perplexity_check(const std::vector<double>& nlls, size_t chunk, double limit) {
  const double perplexity = std::exp(results::mean(nlls));
  const size_t per_chunk = records_per_chunk(chunk);
  results::Check check{.name = "parity.perplexity",
                       .samples = {{"perplexity", "all", perplexity, "", limit > 0 ? limit : results::kNoLimit}}};
  check.verdict = check.samples[0].within_limit() ? results::Verdict::kPass : results::Verdict::kFail;
  check.reason = fmt::format("{:.4f} ± {:.4f}{}", perplexity,
                             perplexity * results::standard_deviation(nlls) / std::sqrt(nlls.size()),
                             limit > 0 ? fmt::format(" (limit {})", limit) : "");
  check.coverage = fmt::format("the second half of each of {} chunks of {} tokens", nlls.size() / per_chunk, chunk);
  for (size_t first = 0; first < nlls.size(); first += per_chunk) {
    check.samples.push_back({"surprise", fmt::format("chunk {}", first / per_chunk),
                             results::mean(std::span(nlls).subspan(first, per_chunk)), "nats"});
  }
  return check;
}

}  // namespace

ExtendedParity::ExtendedParity(const Model& model, const Model& base, const EngineOptions& engine,
                               const ExtendedOptions& options, std::string_view text, Progress& progress)
    : model_(model),
      base_(base),
      engine_(engine),
      options_(options),
      progress_(progress),
      tokenizer_(model.file()),
      text_(tokenizer_.encode_prompt("")) {
  std::ranges::copy(tokenizer_.encode(text, Tokenizer::Controls::kAsText), std::back_inserter(text_));
  if (text_.size() < 2) fail("the text for parity has fewer than 2 tokens");
  if (base.config().vocab_size != model.config().vocab_size) fail("--base has another vocabulary than the model");
  if (options.reads_kl_base) {
    kl_base_.emplace(options.kl_base, model.config().vocab_size);
  } else if ((options.perplexity || !options.kl_base.empty()) && text_.size() < options.chunk) {
    fail("the text has {} tokens, fewer than a chunk of {}; give a longer one with -f, or lower --chunk", text_.size(),
         options.chunk);
  }
  if (!options.kl_base.empty() && !options.reads_kl_base) require_kl_base_replaceable(options.kl_base, options.force);
  if (options.long_context > 0) plan_with(base, options.long_context, true).require_memory();
  if (!options.endpoint.url.empty()) endpoint_.emplace(options.endpoint, progress);
}

results::Conditions ExtendedParity::conditions() const {
  results::Conditions named;
  for (const auto& [name, value] : endpoint_ ? endpoint_->conditions : results::Conditions())
    named["other." + name] = value;
  return named;
}

Plan ExtendedParity::plan_with(const Model& model, size_t context, bool exact) const {
  EngineOptions options = engine_;
  options.context = context;
  options.exact = exact;
  return make_plan(model, options);
}

void ExtendedParity::run(size_t positions, const std::function<void(results::Check)>& report) {
  if (options_.perplexity || !options_.kl_base.empty()) std::ranges::for_each(score_chunks(), report);
  if (options_.long_context > 0) report(check_long_context(positions));
  if (endpoint_) report(check_server(positions));
}

// Scores the text in chunks, in the same way as llama-perplexity.
std::vector<results::Check> ExtendedParity::score_chunks() {
  const size_t chunk = kl_base_ ? kl_base_->chunk() : options_.chunk;
  const std::span<const Token> all = kl_base_ ? kl_base_->tokens() : text_;
  const size_t chunks = std::min(all.size() / chunk, options_.max_chunks != 0 ? options_.max_chunks : SIZE_MAX);
  std::optional<KlBaseWriter> writer;
  if (!kl_base_ && !options_.kl_base.empty())
    writer.emplace(options_.kl_base, chunk, model_.config().vocab_size, all.first(chunks * chunk));
  Engine engine(model_, plan_with(model_, chunk));
  progress_.say(engine.plan().describe());
  std::vector<size_t> wanted(records_per_chunk(chunk));
  std::iota(wanted.begin(), wanted.end(), chunk / 2);
  std::vector<double> nlls;
  Divergence divergence;
  for (size_t index = 0; index < chunks; ++index) {
    progress_.tick(fmt::format("parity.perplexity: chunk {} of {}", index + 1, chunks));
    std::vector<Token> tokens(&all[index * chunk], &all[index * chunk] + chunk);
    std::ranges::copy(tokenizer_.encode_prompt(""), tokens.begin());
    predict_at(engine, tokens, wanted, progress_, [&](size_t position, const reference::Vector& row) {
      nlls.push_back(-row[static_cast<size_t>(tokens[position + 1])]);
      if (writer) writer->add(row);
      if (!kl_base_) return;
      const reference::Vector theirs = kl_base_->next();
      divergence.add(position, kl_divergence(theirs, row, kKlBaseFloor), best_token(theirs) == best_token(row));
    });
  }
  std::vector<results::Check> checks = {perplexity_check(nlls, chunk, options_.max_perplexity)};
  if (writer && std::isfinite(checks[0].samples[0].value)) writer->commit();
  if (kl_base_) checks.push_back(divergence.to_check("parity.kl_base", options_.max_kl));
  return checks;
}

// The reference is too slow for long contexts, so the engine's exact mode replaces it. parity.exact checks that mode.
results::Check ExtendedParity::check_long_context(size_t positions) {
  const size_t length = options_.long_context;
  std::vector<Token> tokens(length);
  for (size_t i = 0; i < length; ++i) tokens[i] = text_[i % text_.size()];
  std::vector<size_t> wanted(std::min(positions, length));
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = (i + 1) * length / wanted.size() - 1;
  std::map<size_t, std::vector<float>> exact;
  {
    Engine engine(base_, plan_with(base_, length, true));
    progress_.say(engine.plan().describe());
    predict_at(engine, tokens, wanted, progress_,
               [&](size_t position, const reference::Vector& row) { exact[position].assign(row.begin(), row.end()); });
  }
  Engine engine(model_, plan_with(model_, length));
  progress_.say(engine.plan().describe());
  Divergence divergence;
  predict_at(engine, tokens, wanted, progress_, [&](size_t position, const reference::Vector& row) {
    const reference::Vector truth(exact[position].begin(), exact[position].end());
    divergence.add(position, kl_divergence(truth, row), best_token(truth) == best_token(row));
  });
  return divergence.to_check("parity.long", options_.max_kl);
}

}  // namespace shohin::parity
