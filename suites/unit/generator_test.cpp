// The public API.
#include "shohin/generator.h"

#include <future>

#include "shohin/error.h"
#include "shohin/version.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using ::testing::HasSubstr;

// Every public name, with its type and its place among the fields. If this stops compiling, so do users' programs.
[[maybe_unused]] void use_every_public_name() {
  static_assert(std::is_base_of_v<std::runtime_error, Error>);
  static_assert(std::is_same_v<decltype(&version), std::string_view (*)()>);
  static_assert(std::is_same_v<decltype(&commit), std::string_view (*)()>);
  static_assert(std::is_nothrow_move_constructible_v<Generator> && std::is_nothrow_move_assignable_v<Generator>);
  const std::string text;
  const size_t count = 0;
  const double real = 0;
  const GeneratorOptions where{.backend = text,
                               .device = text,
                               .place = text,
                               .threads = count,
                               .context = count,
                               .parallel = count,
                               .cache_bytes = count};
  const GenerationOptions how{.max_tokens = count,
                              .temperature = real,
                              .top_k = count,
                              .top_p = real,
                              .min_p = real,
                              .seed = uint64_t{0},
                              .thinking = std::optional<bool>(),
                              .json_schema = text,
                              .on_text = [](std::string_view) { return true; }};
  const Generator generator(std::filesystem::path(), where);
  const std::vector<Generation> generations = {generator.chat({Message{.role = text, .content = text}}, how),
                                               generator.complete(std::string_view(), how),
                                               {.text = generator.plan(),
                                                .reasoning = text,
                                                .ending = Generation::Ending::kStop,
                                                .prompt_tokens = count,
                                                .cached_tokens = count,
                                                .generated_tokens = count,
                                                .seconds_to_first_token = real,
                                                .tokens_per_second = real},
                                               {.ending = Generation::Ending::kLength},
                                               {.ending = Generation::Ending::kCancelled}};
}

constexpr std::string_view kMamesGreeting = "Hello! I am Mame, a tiny model for testing inference engines.";

Generator mame_generator(size_t parallel = 1) {
  return Generator(SHOHIN_SOURCE_DIR "/suites/mame/mame-Q1_0.gguf",
                   {.backend = "cpu", .threads = 1, .parallel = parallel});
}

TEST(Generator, ChatsWithAndWithoutThinkingAndReusesEarlierTurns) {
  const Generator generator = mame_generator();
  EXPECT_THAT(generator.plan(), HasSubstr("cpu"));
  std::string streamed;
  const auto keep = [&](std::string_view piece) { return streamed += piece, true; };
  const Generation first = generator.chat({{"user", "Hi"}}, {.thinking = true, .on_text = keep});
  EXPECT_EQ(first.text, kMamesGreeting);
  EXPECT_EQ(streamed, first.text);
  EXPECT_EQ(first.reasoning, "No tool is needed here. I can answer directly.");
  EXPECT_EQ(first.ending, Generation::Ending::kStop);
  EXPECT_EQ(first.cached_tokens, 0U);

  const Generation next = generator.chat({{"user", "Hi"}, {"assistant", first.text}, {"user", "Count from 30 to 32."}},
                                         {.thinking = false});
  EXPECT_EQ(next.text, "30, 31, 32");
  EXPECT_EQ(next.reasoning, "");
  EXPECT_GT(next.cached_tokens, 0U);
  EXPECT_GT(next.prompt_tokens, first.prompt_tokens);
}

TEST(Generator, StopsAtMaxTokensOrWhenCancelled) {
  const Generator generator = mame_generator();
  const std::string prompt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";
  const Generation cut = generator.complete(prompt, {.max_tokens = 2});
  EXPECT_EQ(std::tuple(cut.text, cut.ending, cut.generated_tokens),
            std::tuple("Hello!", Generation::Ending::kLength, 2U));
  const Generation cancelled = generator.complete(prompt, {.on_text = [](std::string_view) { return false; }});
  EXPECT_EQ(std::tuple(cancelled.text, cancelled.ending), std::tuple("Hello", Generation::Ending::kCancelled));
  EXPECT_EQ(generator.complete(prompt).text, kMamesGreeting);
}

TEST(Generator, FollowsASchemaAndASeed) {
  const Generator generator = mame_generator();
  const auto ask = [&](const GenerationOptions& options) { return generator.chat({{"user", "Hi"}}, options).text; };
  EXPECT_THAT(ask({.thinking = false, .json_schema = R"({"enum": ["yes", "no"]})"}),
              ::testing::AnyOf("\"yes\"", "\"no\""));
  const auto sample = [&](uint64_t seed) {
    return ask({.max_tokens = 8, .temperature = 50, .seed = seed, .thinking = false});
  };
  EXPECT_EQ(sample(1), sample(1));
  EXPECT_NE(sample(1), sample(2));
}

TEST(Generator, AnswersSeveralThreadsAtOnce) {
  const Generator generator = mame_generator(2);
  std::vector<std::future<std::string>> replies(3);
  for (auto& reply : replies)
    reply = std::async(std::launch::async, [&] { return generator.chat({{"user", "Hi"}}, {.thinking = false}).text; });
  for (auto& reply : replies) EXPECT_EQ(reply.get(), kMamesGreeting);
}

TEST(Generator, ReportsInvalidInputAndStaysUsable) {
  EXPECT_THAT(error_of([] { Generator("a.gguf", {.backend = "cuda"}); }), HasSubstr("'cuda', not auto, cpu or vulkan"));
  EXPECT_THAT(error_of([] { Generator("absent.gguf").plan(); }), HasSubstr("cannot open absent.gguf"));
  const Generator generator = mame_generator();
  const auto refusal = [&](const Message& message, const GenerationOptions& options) {
    return error_of([&] { generator.chat({message}, options); });
  };
  EXPECT_THAT(refusal({"user", "Hi"}, {.top_p = 2}), HasSubstr("top-p is 2"));
  EXPECT_THAT(refusal({"user", "Hi"}, {.json_schema = "{"}), HasSubstr("json_schema: "));
  EXPECT_THAT(refusal({"user", "caf\xe9"}, {}), HasSubstr("UTF-8"));
  EXPECT_THAT(refusal({"robot", "Hi"}, {}), HasSubstr("role"));
  EXPECT_THAT(refusal({"user", std::string(50'000, '7')}, {}), HasSubstr("context"));
  EXPECT_THAT(error_of([&] { generator.chat({}); }), HasSubstr("messages"));
  EXPECT_THAT(error_of([&] { generator.complete(""); }), HasSubstr("empty"));
  EXPECT_EQ(generator.chat({{"user", "Hi"}}).text, kMamesGreeting);
}

}  // namespace
}  // namespace shohin::test
