// The scenarios of parity.blocks, parity.exact and the self-check.
#include <algorithm>
#include <map>
#include <numeric>

#include "harness/parity/sublayer_comparison.h"

namespace shohin::parity {
namespace {

constexpr size_t kSmallBatch = 8;
// Above 64 tokens, every backend has switched to the kernels with which it prefills.
constexpr size_t kLargeBatch = 65;
constexpr size_t kSlots = 3;
// A new sequence, a decode step and a forked sequence's chunk, in one batch.
constexpr std::array<Scenario::Part, kSlots> kRagged = {{{1, 13}, {0, 1}, {2, 3}}};
constexpr size_t kRaggedRows = 17;
// With its two rounded trials, this many tokens fit in one pass of the reference.
constexpr size_t kFewTokens = 2;

// Returns one sublayer from each group that runs different kernels. Groups differ in kind, device, weight types or
// Hadamard rotation. `pick`, from 0 to 3, selects the member: 0 is the first and 3 is the last.
std::vector<size_t> one_of_each_kind(const Engine& engine, size_t pick) {
  std::map<std::string, std::vector<size_t>> groups;
  const std::vector<Sublayer>& sublayers = engine.model().sublayers();
  for (size_t index = 0; index < sublayers.size(); ++index) {
    std::string group = fmt::format("{} {}", name_of(sublayers[index].kind), name_of(engine.plan().placement[index]));
    for (const FusedLinear* fused : sublayers[index].fused_linears())
      group += fmt::format(" {} {}", gguf::info(fused->type).name, fused->rotated);
    groups[group].push_back(index);
  }
  std::vector<size_t> picked;
  picked.reserve(groups.size());
  for (const auto& [group, members] : groups) picked.push_back(members[(members.size() - 1) * pick / 3]);
  return picked;
}

std::vector<size_t> compared_tokens(const Engine& engine, size_t in_every_sublayer, size_t pick) {
  std::vector<size_t> counts(engine.model().sublayers().size(), in_every_sublayer);
  for (const size_t sublayer : one_of_each_kind(engine, pick)) counts[sublayer] = kSmallBatch;
  return counts;
}

}  // namespace

EngineOptions options_for_sublayers(const Model& model, EngineOptions options, const Options& parity) {
  const size_t depth = parity.depth;
  const size_t later_tokens =
      std::accumulate(parity.batches.begin(), parity.batches.end(), kSmallBatch + 1 + kRaggedRows);
  const size_t longest = model.config().context_length;
  options.slots = kSlots;
  options.batch = std::max(std::min(options.batch, longest / 2), kRaggedRows);
  for (const size_t batch : parity.batches) {
    if (batch == 0 || batch > options.batch)
      fail("--batches has {}; each must be from 1 to -b, {}", batch, options.batch);
  }
  if (depth > longest || depth + options.batch + later_tokens > longest) {
    fail("a depth of {} and a batch of {} do not fit in the model's context of {}", depth, options.batch, longest);
  }
  // The other checks share this engine, so its context does not depend on the one that the user serves with.
  options.context = std::max(std::min(Options::kMaxTokens, longest), depth + options.batch + later_tokens);
  return options;
}

results::Check check_sublayers(const Pair& pair, const Options& options) {
  const size_t depth = options.depth;
  Engine& engine = pair.engine;
  const size_t batch = engine.plan().cache_config.max_batch_tokens;
  for (size_t slot = 0; slot < kSlots; ++slot) engine.reset(slot);
  for (size_t done = 0; done < depth; done += batch) {
    pair.progress.tick(fmt::format("parity.blocks: prefilling, at {} of {}", done, depth));
    const std::vector<Token> tokens = pair.tokens(done, std::min(batch, depth - done));
    engine.forward(std::array{SequenceInput{0, tokens}});
  }

  SublayerComparison comparison(pair, "parity.blocks");
  comparison.run({fmt::format("batch {}", batch), {{0, batch}}, compared_tokens(engine, 0, 1)});
  comparison.run({fmt::format("batch {}", kSmallBatch),
                  {{0, kSmallBatch}},
                  compared_tokens(engine, pair.thorough ? kFewTokens : 0, 2)});
  std::string more;
  for (const size_t size : options.batches) {
    std::vector<size_t> compared = compared_tokens(engine, 0, size % 4);
    compared.back() = std::min(size, kMaxLogitsRows);
    comparison.run({fmt::format("batch {}", size), {{0, size}}, compared});
    more += fmt::format("{}, ", size);
  }
  comparison.run({"batch 1", {{0, 1}}, compared_tokens(engine, 1, 0)});
  engine.fork(0, 2);
  comparison.run({"ragged", {kRagged.begin(), kRagged.end()}, compared_tokens(engine, 0, 3)});
  return comparison.finish(
      fmt::format("all {} sublayers at batch 1{}; {}, one of each kind, at {}{}{} and ragged; depth {}",
                  engine.model().sublayers().size(), pair.thorough ? " and 8" : "", one_of_each_kind(engine, 0).size(),
                  pair.thorough ? "" : "8, ", more, batch, depth));
}

results::Check check_briefly(const Pair& pair) {
  Engine& engine = pair.engine;
  std::vector<size_t> compared = compared_tokens(engine, 0, 3);
  for (size_t& tokens : compared) tokens = std::min(tokens, kFewTokens);
  // The head is by far the largest sublayer, and a prefill gives it few rows, so it is compared only once.
  std::vector<size_t> without_head = compared;
  without_head.back() = 0;
  SublayerComparison comparison(pair, "self-check");
  std::vector<size_t> batches;
  for (const size_t size : {kLargeBatch, kSmallBatch}) {
    const size_t batch =
        std::min({size, engine.plan().cache_config.max_batch_tokens, engine.max_sequence_length() - 1});
    if (batch <= 1 || (!batches.empty() && batch == batches.back())) continue;
    engine.reset(0);
    comparison.run({fmt::format("batch {}", batch), {{0, batch}}, without_head});
    batches.push_back(batch);
  }
  batches.push_back(1);
  comparison.run({"batch 1", {{0, 1}}, compared});
  engine.reset(0);
  return comparison.finish(fmt::format("{} sublayers, one of each kind, at batch sizes {}",
                                       one_of_each_kind(engine, 0).size(), fmt::join(batches, ", ")));
}

results::Check check_exact(const Pair& pair, size_t tokens) {
  const size_t sublayers = pair.engine.model().sublayers().size();
  pair.engine.reset(0);
  SublayerComparison comparison(pair, "parity.exact");
  comparison.run({fmt::format("batch {}", tokens - 1), {{0, tokens - 1}}, std::vector(sublayers, tokens - 1)});
  comparison.run({"decode", {{0, 1}}, compared_tokens(pair.engine, pair.thorough ? 1 : 0, 3)});
  return comparison.finish(fmt::format("all {} sublayers in a prefill of {}; {} in a decode step", sublayers,
                                       tokens - 1, pair.thorough ? "all" : "one of each kind"));
}

}  // namespace shohin::parity
