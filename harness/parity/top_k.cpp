#include "harness/parity/top_k.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/parity/divergence.h"
#include "harness/synth/generate.h"

namespace shohin::parity {
namespace {

constexpr size_t kTopKRows = 3;
// The device sums in f32.
constexpr double kLogSumExpLimit = 1e-3;

// Two rows from a batch, and one from a decode step. The same batches always give the same logits.
std::vector<LogitsOutput> top_k_rows(Engine& engine, std::span<const Token> tokens, const LogitsRequest& request) {
  engine.reset(0);
  SequenceInput batch{0, tokens.first(tokens.size() - 1), std::vector<size_t>(tokens.size() - 1), request};
  std::iota(batch.wanted.begin(), batch.wanted.end(), 0);
  std::vector<LogitsOutput> rows;
  if (!batch.tokens.empty()) rows = std::move(engine.forward({&batch, 1}).front());
  const SequenceInput step{0, tokens.last(1), {0}, request};
  rows.push_back(std::move(engine.forward({&step, 1}).front().front()));
  engine.reset(0);
  return rows;
}

// Empty if `picked` is what sorting the row gives. Equal logits rank by token.
std::string top_k_difference(const std::vector<float>& logits, const LogitsOutput& picked, size_t k) {
  if (picked.failure) return "the logits are not finite";
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  k = std::min(k, order.size());
  if (picked.top.size() != k) return fmt::format("there are {} tokens", picked.top.size());
  std::partial_sort(order.begin(), order.begin() + static_cast<ptrdiff_t>(k), order.end(),
                    [&](size_t a, size_t b) { return logits[a] != logits[b] ? logits[a] > logits[b] : a < b; });
  for (size_t rank = 0; rank < k; ++rank) {
    const Candidate& candidate = picked.top[rank];
    if (static_cast<size_t>(candidate.token) == order[rank] && candidate.logit == logits[order[rank]]) continue;
    return fmt::format("rank {} is token {} with logit {}, and should be token {} with {}", rank + 1, candidate.token,
                       candidate.logit, order[rank], logits[order[rank]]);
  }
  const double log_sum_exp = logits[0] - log_probabilities({logits.begin(), logits.end()})[0];
  if (std::abs(picked.log_sum_exp - log_sum_exp) <= kLogSumExpLimit * std::max(1.0, std::abs(log_sum_exp) / 100))
    return "";
  return fmt::format("the log-sum-exp is {}, and should be {:.6g}", picked.log_sum_exp, log_sum_exp);
}

}  // namespace

results::Check check_top_k(Engine& engine, std::span<const Token> text, std::span<const size_t> k_values) {
  const size_t vocab_size = engine.model().config().vocab_size;
  const auto tokens = text.first(std::min({kTopKRows, text.size(), engine.max_sequence_length()}));
  results::Check check{
      "parity.top_k", results::Verdict::kPass, "the top tokens are those of the sorted row of logits",
      fmt::format("k = {} in {} rows, at a vocabulary of {}", fmt::join(k_values, ", "), tokens.size(), vocab_size)};
  const std::vector<LogitsOutput> whole = top_k_rows(engine, tokens, {});
  for (const size_t k : k_values) {
    const std::vector<LogitsOutput> picked = top_k_rows(engine, tokens, {.top = k, .with_log_sum_exp = true});
    const std::string subject = fmt::format("top {} of {}", k, vocab_size);
    double wrong_rows = 0;
    for (size_t row = 0; row < whole.size(); ++row) {
      const std::string difference = top_k_difference(whole[row].logits, picked[row], k);
      if (difference.empty()) continue;
      ++wrong_rows;
      if (std::exchange(check.verdict, results::Verdict::kFail) != results::Verdict::kFail)
        check.reason = fmt::format("{}: {}", subject, difference);
    }
    check.samples.push_back({"wrong_rows", subject, wrong_rows, "rows", 0});
  }
  return check;
}

results::Check check_top_k_at_full_vocab(Engine& engine, const EngineOptions& options, std::span<const Token> text) {
  // These are greedy decoding, the default top_k, the maximum that a GPU selects, and a k that needs the whole row.
  constexpr std::array<size_t, 4> kValues = {1, 40, 64, 200};
  results::Check check = check_top_k(engine, text, kValues);
  synth::Shape shape = synth::shape_named("tiny-qwen3");
  shape.vocab_size = synth::shape_named("27b").vocab_size;
  shape.hidden_size = shape.intermediate_size = 128;
  shape.num_layers = 1;
  if (check.verdict != results::Verdict::kPass || engine.model().config().vocab_size >= shape.vocab_size) return check;

  std::vector<uint8_t> bytes;
  synth::generate(synth::make_blueprint({.shape = shape}), 1,
                  [&](Bytes piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  const Model model(std::make_shared<gguf::File>("the synthetic model of parity.top_k", bytes));
  const bool on_gpu = engine.plan().placement[engine.model().head_index()] == Place::kGpu;
  Engine wide(model,
              make_plan(model, {.backend = on_gpu ? EngineOptions::Backend::kVulkan : EngineOptions::Backend::kCpu,
                                .device = on_gpu ? options.device : "",
                                .place = on_gpu ? "all=cpu,head=gpu" : "",
                                .cpu_kernels = options.cpu_kernels,
                                .gpu_kernels = on_gpu ? options.gpu_kernels : "auto",
                                .gpu_tuning = on_gpu ? "off" : "auto",
                                .threads = 1,
                                .context = kPageTokens,
                                .batch = kTopKRows}));
  results::Check at_full_vocab =
      check_top_k(wide, std::array<Token, kTopKRows>{1, 300, 70000}, std::array<size_t, 1>{64});
  at_full_vocab.samples.insert(at_full_vocab.samples.begin(), check.samples.begin(), check.samples.end());
  at_full_vocab.coverage = fmt::format("{}, and at {} on synthetic weights", check.coverage, shape.vocab_size);
  return at_full_vocab;
}

}  // namespace shohin::parity
