#include "scheduler/scheduler.h"

#include "runtime/generate.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

// A request that decodes greedily for a fixed number of tokens.
struct Greedy : Request {
  Greedy(Prompt given, size_t count) : asked(std::move(given)), wanted(count) {}

  const Prompt& prompt() const override { return asked; }
  bool cancelled() const override { return cancel; }
  void begin(size_t from_cache) override { done = cached = from_cache; }
  void prefilled(size_t length) override { done = length; }
  void score(size_t, const LogitsOutput&) override {}
  LogitsRequest logits_request() override { return {.top = 1}; }
  std::vector<Token> take(const LogitsOutput& logits_output) override {
    reply.push_back(logits_output.top[0].token);
    return reply.size() < wanted ? std::vector{reply.back()} : std::vector<Token>{};
  }
  void drafted(size_t num_draft, size_t right) override {
    accepted += right;
    rejected += num_draft - right;
  }
  void end(const std::exception_ptr&) override {}

  Prompt asked;
  size_t wanted;
  bool cancel = false;
  size_t cached = 0;
  size_t done = 0;
  size_t accepted = 0;
  size_t rejected = 0;
  std::vector<Token> reply;
};

std::vector<Token> operator+(std::vector<Token> a, const std::vector<Token>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// These tests use exact mode, so that batching and caching cannot change a token. A step has at most 16 tokens.
class Batching : public testing::Test {
 protected:
  void start(size_t slots, size_t context, size_t snapshots) {
    const Plan minimal = make_plan(tiny_.model, options(1, 64));
    EngineOptions chosen = options(slots, context);
    chosen.cache_bytes = snapshots * (minimal.cpu_memory.state + minimal.cpu_memory.kv / minimal.cache_config.pages);
    engine_.emplace(tiny_.model, make_plan(tiny_.model, chosen));
    ASSERT_EQ(engine_->plan().cache_config.snapshots, snapshots);
    scheduler_.emplace(*engine_, 1000);
  }

  static EngineOptions options(size_t slots, size_t context) {
    return {.backend = EngineOptions::Backend::kCpu,
            .threads = 1,
            .context = context,
            .batch = 16,
            .slots = slots,
            .exact = true};
  }

  std::vector<Token> text(size_t count, uint64_t seed) const {
    return random_tokens(count, tiny_.model.config().vocab_size, seed);
  }

  std::shared_ptr<Greedy> add(std::vector<Token> tokens, size_t wanted, std::vector<size_t> boundaries = {}) {
    auto request = std::make_shared<Greedy>(Prompt{std::move(tokens), std::move(boundaries)}, wanted);
    scheduler_->add(request);
    return request;
  }

  void finish() {
    while (!scheduler_->idle()) scheduler_->step();
    for (const Scheduler::Ended& ended : scheduler_->take_ended()) EXPECT_FALSE(ended.failure);
  }

  std::shared_ptr<Greedy> run(std::vector<Token> tokens, std::vector<size_t> boundaries = {}) {
    auto request = add(std::move(tokens), 3, std::move(boundaries));
    finish();
    return request;
  }

  void expect_as_alone(const Greedy& request) const {
    Engine alone(tiny_.model, make_plan(tiny_.model, options(1, 512)));
    Sampler greedy({});
    std::vector<Token> reply;
    shohin::generate(alone, request.asked.tokens, greedy, request.wanted,
                     [&](Token token) { return reply.push_back(token), true; });
    EXPECT_EQ(request.reply, reply);
  }

  Loaded tiny_{generate(synth::make_blueprint({.shape = synth::shape_named("tiny"), .num_layers = 4}))};
  std::optional<Engine> engine_;
  std::optional<Scheduler> scheduler_;
};

TEST_F(Batching, ALongPromptStallsNeitherAStreamNorAShortPrompt) {
  start(3, 512, 0);
  const auto stream = add(text(4, 1), 30);
  scheduler_->step();
  const auto long_prompt = add(text(200, 2), 1);
  const auto short_prompt = add(text(8, 3), 1);
  for (size_t step = 1; step <= 5; ++step) {
    const size_t before = long_prompt->done;
    scheduler_->step();
    EXPECT_EQ(stream->reply.size(), step + 1);
    EXPECT_GT(long_prompt->done, before);
  }
  EXPECT_EQ(short_prompt->reply.size(), 1);
  finish();
  for (const auto& request : {stream, long_prompt, short_prompt}) expect_as_alone(*request);
}

// A request that replies with fixed tokens, and records the logits at each position.
struct Scripted final : Greedy {
  Scripted(Prompt given, std::vector<Token> lines) : Greedy(std::move(given), lines.size()), script(std::move(lines)) {}

  LogitsRequest logits_request() override { return {}; }
  std::vector<Token> take(const LogitsOutput& logits_output) override {
    rows.push_back(logits_output.logits);
    return rows.size() < script.size() ? std::vector{script[rows.size() - 1]} : std::vector<Token>{};
  }

  std::vector<Token> script;
  std::vector<std::vector<float>> rows;
};

TEST(Drafts, DoNotChangeTheLogitsWhetherAcceptedOrRejected) {
  for (const char* shape : {"tiny", "tiny-qwen3"}) {
    const Loaded loaded(generate(blueprint(shape)));
    const std::vector<Token> prompt = random_tokens(50, 700, 1);
    // The reply repeats the prompt with a few edits. It crosses page boundaries, and runs to the end of the context.
    std::vector<Token> script = prompt + prompt + std::vector<Token>{1};
    for (const size_t edit : {13U, 14U, 30U, 61U, 77U}) script[edit] = 700;
    const EngineOptions options{
        .backend = EngineOptions::Backend::kCpu, .threads = 1, .context = 150, .exact = true, .drafts = {7, 0}};
    Engine engine(loaded.model, make_plan(loaded.model, options));
    const size_t free_pages = engine.free_pages();
    const auto request = std::make_shared<Scripted>(Prompt{prompt}, script);
    Scheduler scheduler(engine, 1000);
    for (scheduler.add(request); !scheduler.idle();) scheduler.step();
    EXPECT_GT(request->accepted, 50) << shape;
    EXPECT_GT(request->rejected, 10) << shape;
    EXPECT_EQ(engine.free_pages(), free_pages);

    script.pop_back();
    const std::vector<LogitsOutput> plain = engine.predict_each(0, prompt + script);
    ASSERT_EQ(request->rows.size(), script.size() + 1);
    for (size_t i = 0; i < request->rows.size(); ++i)
      EXPECT_LT(relative_error(request->rows[i], plain[prompt.size() - 1 + i].logits), 1e-4) << shape << " at " << i;
  }
}

TEST(Drafts, StopWhenAcceptanceIsLowOrStepsCostTooMuch) {
  const auto draft_after = [](const std::vector<Token>& text, const std::function<double(size_t)>& seconds) {
    NgramProposer proposer({7}, true);
    for (size_t step = 0; step < 16; ++step) proposer.observe_step(step % 8 + 1, seconds(step % 8 + 1));
    NgramProposer::Match match;
    for (size_t length = 1; length <= text.size(); ++length)
      match = proposer.follow(std::span(text).first(length), match);
    EXPECT_GT(match.length, 0);
    return proposer.propose(text, match, 1, 15);
  };
  const auto cheap = [](size_t tokens) { return 1 + 0.02 * static_cast<double>(tokens); };
  const std::vector<Token> once = random_tokens(60, 100000, 1);
  EXPECT_THAT(draft_after(once + once, cheap), testing::ElementsAreArray(once.data(), 7));
  EXPECT_THAT(draft_after(once + once, [](size_t tokens) { return static_cast<double>(tokens); }), testing::IsEmpty());
  std::vector<Token> false_starts;
  for (const Token token : once) false_starts.insert(false_starts.end(), {token, 1, 2, 3});
  EXPECT_THAT(draft_after(false_starts, cheap), testing::IsEmpty());
}

TEST(PrefillPace, SizesChunksByTheSpeedOfThePreviousOne) {
  PrefillPace pace(0.1, 512);
  pace.observe(100, 0.125);
  EXPECT_EQ(pace.prefill_token_budget(3), 77);
  EXPECT_EQ(pace.prefill_token_budget(0), 400);
  pace.observe(4, 1);
  EXPECT_EQ(pace.prefill_token_budget(1), 3);
  EXPECT_EQ(pace.prefill_token_budget(8), 8);
}

TEST_F(Batching, PreemptedRequestsFinishWithTheRightTokens) {
  start(3, 192, 1);
  std::vector<std::shared_ptr<Greedy>> requests;
  requests.reserve(3);
  for (uint64_t seed = 0; seed < 3; ++seed) requests.push_back(add(text(20, seed), 150, {19}));
  // The plan has spare pages for each slot. A snapshot uses them up here, to force a preemption.
  Engine& engine = *engine_;
  engine.forward(std::array{SequenceInput{2, text(65, 9)}});
  const Snapshot ballast = engine.save(2);
  engine.reset(2);
  finish();
  EXPECT_GT(scheduler_->load().preemptions, 0);
  for (const auto& request : requests) expect_as_alone(*request);
}

TEST_F(Batching, ATurnPrefillsOnlyWhatIsNew) {
  start(1, 512, 4);
  const std::vector<Token> history = text(70, 1);
  const auto first = run(history + text(4, 2), {70});
  const auto kept = run(first->asked.tokens + first->reply + text(9, 3), {70, 82});
  const auto dropped = run(history + text(20, 4), {86});
  EXPECT_EQ(first->cached, 0);
  EXPECT_EQ(kept->cached, 76);
  EXPECT_EQ(dropped->cached, 70);
  for (const auto& request : {kept, dropped}) expect_as_alone(*request);
}

TEST_F(Batching, ASharedSystemPromptIsEvictedLast) {
  start(1, 512, 2);
  const std::vector<Token> system = text(40, 1);
  for (uint64_t seed = 0; seed < 4; ++seed)
    EXPECT_EQ(run(system + text(40, 10 + seed), {40, 60, 76})->cached, seed == 0 ? 0 : 40);
}

TEST_F(Batching, OneLongConversationDoesNotEvictAnother) {
  start(1, 512, 4);
  const std::vector<Token> other = text(30, 1);
  run(other, {26});
  std::vector<Token> history;
  for (uint64_t turn = 0; turn < 6; ++turn) {
    history = history + text(20, 10 + turn);
    EXPECT_EQ(run(history + text(4, 2), {history.size()})->cached, 20 * turn);
  }
  EXPECT_EQ(run(other, {26})->cached, 26);
}

TEST_F(Batching, APrefixThatPromptsShareIsDetectedAndCached) {
  start(1, 512, 8);
  const std::vector<Token> shared = text(50, 1);
  run(shared + text(20, 2));
  EXPECT_EQ(run(shared + text(20, 3))->cached, 0);
  const auto third = run(shared + text(20, 4));
  EXPECT_EQ(third->cached, 50);
  expect_as_alone(*third);
}

TEST_F(Batching, RequestsThatArriveTogetherPrefillTheirPrefixOnce) {
  start(2, 512, 2);
  const auto first = add(text(60, 1), 3, {56});
  const auto second = add(text(60, 1), 3, {56});
  finish();
  EXPECT_EQ(second->cached, 56);
  EXPECT_EQ(second->reply, first->reply);
}

TEST_F(Batching, ACancelledPrefillIsResumed) {
  start(1, 512, 2);
  const auto given_up = add(text(100, 1), 3);
  const auto queued = add(text(10, 2), 3);
  for (int step = 0; step < 3; ++step) scheduler_->step();
  given_up->cancel = queued->cancel = true;
  scheduler_->step();
  EXPECT_TRUE(scheduler_->idle());
  const auto retry = run(text(100, 1));
  EXPECT_GT(given_up->done, 0);
  EXPECT_EQ(retry->cached, given_up->done);
  expect_as_alone(*retry);
}

TEST_F(Batching, APlanShrinksItsReducibleOptionsUntilItFits) {
  // This asks for far more memory than any machine has.
  synth::Options wide{.shape = synth::shape_named("tiny-qwen3")};
  wide.shape.context = size_t{1} << 24;
  const Loaded large(generate(synth::make_blueprint(wide)));
  const EngineOptions greedy = options(256, size_t{1} << 31);
  EXPECT_THAT(error_of([&] { make_fitting_plan(large.model, greedy, {.cache = true}); }),
              testing::HasSubstr("are free"));
  EXPECT_LT(make_fitting_plan(large.model, greedy, {.context = true}).context, greedy.context);
}

}  // namespace
}  // namespace shohin::test
