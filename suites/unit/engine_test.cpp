#include <numeric>

#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::HasSubstr;

class Sequences : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override { SKIP_UNLESS_RUNNABLE(GetParam()); }

  Engine make_engine(size_t context = 512, bool exact = false) const {
    EngineOptions options = GetParam().options;
    options.slots = 3;
    options.context = context;
    options.exact = exact;
    options.drafts.max_tokens = 3;
    return {loaded_.model, make_plan(loaded_.model, options)};
  }

  std::span<const Token> tokens(size_t first, size_t count) const { return std::span(tokens_).subspan(first, count); }

  // Decodes two tokens, and returns the logits after the second.
  std::vector<float> go_on(Engine& engine, size_t slot, size_t first) const {
    engine.predict_next(slot, tokens(first, 1), {});
    return engine.predict_next(slot, tokens(first + 1, 1), {}).logits;
  }

  Loaded loaded_{generate(blueprint("tiny"))};
  std::vector<Token> tokens_ = random_tokens(512, 701, 1);
};

TEST_P(Sequences, ARaggedBatchMatchesItsSequencesRunSeparately) {
  Engine engine = make_engine(512, true);
  const std::vector<LogitsOutput> first = engine.predict_each(0, tokens(0, 72));
  const std::vector<LogitsOutput> second = engine.predict_each(1, tokens(100, 32));
  const std::vector<LogitsOutput> third = engine.predict_each(2, tokens(200, 8));
  for (size_t slot = 0; slot < 3; ++slot) engine.reset(slot);

  engine.forward(std::array{SequenceInput{2, tokens(0, 70)}, SequenceInput{0, tokens(100, 2)}});
  const auto mixed =
      engine.forward(std::array{SequenceInput{2, tokens(70, 1), {0}}, SequenceInput{0, tokens(102, 30), {3, 29}},
                                SequenceInput{1, tokens(200, 5), {0, 4}}});
  EXPECT_LT(relative_error(mixed[0].at(0).logits, first[70].logits), 1e-4);
  EXPECT_LT(relative_error(mixed[1].at(0).logits, second[5].logits), 1e-4);
  EXPECT_LT(relative_error(mixed[1].at(1).logits, second[31].logits), 1e-4);
  EXPECT_LT(relative_error(mixed[2].at(0).logits, third[0].logits), 1e-4);
  EXPECT_LT(relative_error(mixed[2].at(1).logits, third[4].logits), 1e-4);
  EXPECT_EQ(engine.length(0), 32);
}

TEST_P(Sequences, RestoreForkAndResetGiveTheSameBits) {
  Engine engine = make_engine();
  engine.forward(std::array{SequenceInput{0, tokens(0, 72)}});
  const Snapshot snapshot = engine.save(0);
  engine.fork(0, 1);
  const std::vector<float> expected = go_on(engine, 0, 72);

  // The fork shares a page that is partly filled, and writes other tokens into it.
  EXPECT_NE(go_on(engine, 1, 300), expected);
  engine.restore(2, snapshot);
  EXPECT_EQ(go_on(engine, 2, 72), expected);
  EXPECT_EQ(go_on(engine, 2, 74), go_on(engine, 0, 74));
  engine.restore(1, snapshot);
  engine.fork(1, 0);
  EXPECT_EQ(go_on(engine, 0, 72), expected);
  engine.reset(1);
  engine.forward(std::array{SequenceInput{1, tokens(0, 72)}});
  EXPECT_EQ(go_on(engine, 1, 72), expected);
}

TEST_P(Sequences, RejectedDraftTokensLeaveNoTrace) {
  Engine engine = make_engine();
  engine.forward(std::array{SequenceInput{0, tokens(0, 24)}});
  engine.fork(0, 1);
  engine.verify_draft(0, tokens(300, 8), 3);
  engine.rollback(0, 1);
  EXPECT_EQ(engine.length(0), 24);
  EXPECT_EQ(go_on(engine, 0, 24), go_on(engine, 1, 24));
}

// A GPU returns only its top-k candidates, which must not change the result.
TEST_P(Sequences, TopKCandidatesMatchTheFullRowOfLogits) {
  Engine engine = make_engine();
  const std::vector<float> row = engine.predict_next(0, tokens(0, 1), {}).logits;
  std::vector<Token> best_first(row.size());
  std::iota(best_first.begin(), best_first.end(), 0);
  std::ranges::sort(best_first, std::greater(), [&](Token token) { return row[static_cast<size_t>(token)]; });
  const auto chosen = [&](const LogitsRequest& logits_request) {
    engine.reset(0);
    std::vector<Token> top;
    for (const Candidate& candidate : engine.predict_next(0, tokens(0, 1), logits_request).top)
      top.push_back(candidate.token);
    return top;
  };
  for (const size_t count : {size_t{1}, size_t{40}, size_t{700}})
    EXPECT_THAT(chosen({.top = count}), testing::ElementsAreArray(best_first.data(), count));
  const Token worst = best_first.back();
  EXPECT_THAT(chosen({.top = 2, .adjustments = std::array{Adjustment{worst, 1000}}}),
              testing::ElementsAre(worst, best_first[0]));
  EXPECT_THAT(chosen({.top = 1, .adjustments = std::array{Adjustment{best_first[0], -1000}}}),
              testing::ElementsAre(best_first[1]));
  std::vector<uint32_t> allowed(ceil_div(row.size(), 32));
  for (const Token token : {worst, best_first[0]}) allowed[static_cast<size_t>(token) / 32] |= 1U << (token % 32);
  EXPECT_THAT(chosen({.top = 5, .allowed = allowed}), testing::ElementsAre(best_first[0], worst));

  double total = 0;
  for (const float logit : row) total += std::exp(double{logit});
  engine.reset(0);
  EXPECT_NEAR(engine.predict_next(0, tokens(0, 1), {.top = 1, .with_log_sum_exp = true}).log_sum_exp, std::log(total),
              1e-4);
}

TEST_P(Sequences, TwoEnginesShareOneThreadPoolAndOneDevice) {
  const Loaded other(generate(blueprint("tiny-qwen3")));
  const Plan plan = make_plan(loaded_.model, GetParam().options);
  const Plan other_plan = make_plan(other.model, GetParam().options);
  const auto logits_alone = [&](const Model& model, const Plan& its_plan, size_t first) {
    Engine engine(model, its_plan);
    engine.predict_next(0, tokens(0, 4), {});
    return go_on(engine, 0, first);
  };

  SharedDevices devices{std::make_shared<ThreadPool>(plan.threads)};
  if (plan.gpu) devices.gpu = vulkan::open_device(*plan.gpu);
  auto target = std::make_unique<Engine>(loaded_.model, plan, devices);
  Engine drafter(other.model, other_plan, target->devices());
  EXPECT_EQ(drafter.devices().pool, devices.pool);
  EXPECT_EQ(drafter.devices().gpu, devices.gpu);

  // The engines take turns, and the second goes on after the first is destroyed.
  for (Engine* engine : {target.get(), &drafter}) {
    const size_t loops_before = devices.pool->loop_count();
    engine->predict_next(0, tokens(0, 4), {});
    EXPECT_GT(devices.pool->loop_count(), loops_before);
  }
  EXPECT_EQ(go_on(*target, 0, 10), logits_alone(loaded_.model, plan, 10));
  target.reset();
  devices = {};
  EXPECT_EQ(go_on(drafter, 0, 20), logits_alone(other.model, other_plan, 20));
}

INSTANTIATE_TEST_SUITE_P(Backends, Sequences,
                         testing::Values(on_cpu(), on_vulkan("portable"),
                                         on_vulkan("portable", "hybrid", "deltanet=cpu,attention=gpu")),
                         testing::PrintToStringParamName());

class Engines : public testing::Test {
 protected:
  Engine make_engine(size_t threads, size_t context) const {
    EngineOptions options = on_cpu().options;
    options.threads = threads;
    options.context = context;
    options.slots = 2;
    return {loaded_.model, make_plan(loaded_.model, options)};
  }

  Loaded loaded_{generate(blueprint("tiny-2"))};
  std::vector<Token> tokens_ = random_tokens(300, 701, 2);
};

TEST_F(Engines, ResultsDoNotDependOnTheNumberOfThreads) {
  const auto logits = [&](size_t threads) {
    Engine engine = make_engine(threads, 512);
    engine.predict_next(0, tokens_, {});
    return engine.predict_next(0, std::array{7}, {}).logits;
  };
  EXPECT_EQ(logits(1), logits(3));
}

TEST_F(Engines, ASharedThreadPoolMustMatchThePlan) {
  const Engine first = make_engine(3, 64);
  Plan plan = first.plan();
  plan.threads = 2;
  EXPECT_EQ(error_of([&] { const Engine second(loaded_.model, plan, first.devices()); }),
            "the plan is for 2 threads, but the shared thread pool has 3");
}

TEST_F(Engines, AKvCacheForksAndTruncatesWithoutAnEngine) {
  EngineOptions options = on_cpu().options;
  options.slots = 2;
  const Plan plan = make_plan(loaded_.model, options);
  const Backends backends(loaded_.model, plan, {});
  KvCache cache(loaded_.model, plan, backends);
  const size_t all_pages = cache.free_pages();
  cache.reserve(0, 2 * kPageTokens + 1);
  EXPECT_EQ(cache.advance(0, 2 * kPageTokens + 1).size(), 3);
  cache.fork(0, 1);
  EXPECT_EQ(cache.pages_held(std::array<size_t, 2>{0, 1}), 3);

  // Truncating the fork frees nothing, and its next token needs a private copy of the page that is now its last.
  cache.truncate(1, kPageTokens + 1);
  EXPECT_EQ(cache.length(0), 2 * kPageTokens + 1);
  EXPECT_EQ(cache.free_pages(), all_pages - 3);
  EXPECT_EQ(cache.pages_to_append(1, 1), 1);
  cache.reserve(1, 1);
  const std::span<const uint32_t> pages = cache.advance(1, 1);
  EXPECT_EQ(pages[0], cache.sequence(0).pages.pages()[0]);
  EXPECT_NE(pages[1], cache.sequence(0).pages.pages()[1]);

  EXPECT_THAT(error_of([&] { cache.truncate(1, kPageTokens + 3); }), HasSubstr("cannot be truncated"));
  cache.reset(0);
  EXPECT_EQ(cache.free_pages(), all_pages - 2);
}

TEST_F(Engines, ARefusedBatchChangesNothing) {
  Engine engine = make_engine(2, 300);
  const std::span<const Token> tokens = tokens_;
  engine.predict_next(0, tokens.first(290), {});
  const auto refusal = [&](const SequenceInput& input) {
    return error_of([&] { engine.forward(std::array{SequenceInput{0, tokens.first(1)}, input}); });
  };
  EXPECT_THAT(refusal({2, tokens.first(1)}), HasSubstr("slot 2 does not exist"));
  EXPECT_THAT(refusal({0, tokens.first(1)}), HasSubstr("twice"));
  EXPECT_THAT(refusal({1, {}}), HasSubstr("no tokens"));
  EXPECT_THAT(refusal({1, std::array{701}}), HasSubstr("token 701 is outside the vocabulary of 701"));
  EXPECT_THAT(refusal({1, std::array{-1}}), HasSubstr("token -1"));
  EXPECT_THAT(refusal({1, tokens.first(2), {1, 1}}), HasSubstr("must ascend"));
  EXPECT_THAT(refusal({1, tokens.first(2), {2}}), HasSubstr("must ascend"));
  EXPECT_THAT(refusal({1, tokens.first(1), {0}, {.allowed = std::array{1U}}}), HasSubstr("the mask has 1 words"));
  EXPECT_THAT(refusal({1, tokens}), HasSubstr("the context of 300 tokens is full"));
  EXPECT_THAT(error_of([&] { engine.predict_next(0, tokens.first(11), {}); }), HasSubstr("301 tokens do not fit"));
  EXPECT_EQ(engine.length(0), 290);
  EXPECT_EQ(engine.length(1), 0);
}

TEST_F(Engines, AFileTruncatedAfterLoadingIsAnError) {
  const TemporaryFolder folder;
  FileHandle(folder / "model.gguf", FileHandle::Mode::kReplace).write(loaded_.bytes);
  const Model model(std::make_shared<gguf::File>(folder / "model.gguf"));
  Engine engine(model, make_plan(model, on_cpu().options));
  EXPECT_EQ(engine.predict_next(0, std::array{7}, {}).logits,
            make_engine(1, 64).predict_next(0, std::array{7}, {}).logits);
  std::filesystem::resize_file(folder / "model.gguf", 0);
  EXPECT_THAT(error_of([&] { engine.predict_next(0, std::array{7}, {}); }), HasSubstr("has been cut short"));
}

TEST_F(Engines, ASnapshotHoldsItsPagesUntilItIsDropped) {
  Engine engine = make_engine(2, 300);
  engine.predict_next(0, tokens_, {});
  auto snapshot = std::make_unique<Snapshot>(engine.save(0));
  engine.reset(0);
  EXPECT_THAT(error_of([&] { engine.predict_next(0, tokens_, {}); }), HasSubstr("is full"));
  EXPECT_THAT(error_of([&] { make_engine(1, 300).restore(0, *snapshot); }), HasSubstr("the engine that saved it"));
  snapshot.reset();
  engine.predict_next(0, tokens_, {});
  EXPECT_EQ(engine.length(0), 300);
}

}  // namespace
}  // namespace shohin::test
