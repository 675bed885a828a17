#include <numeric>

#include "cpu/cpu_backend.h"
#include "runtime/sampler.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

LogitsOutput choose(std::span<const float> logits, const LogitsRequest& logits_request) {
  return select({logits, cpu::summarize(cpu::select_tier("auto"), logits)}, logits_request);
}

std::vector<Token> tokens_of(const LogitsOutput& logits_output) {
  std::vector<Token> tokens;
  tokens.reserve(logits_output.top.size());
  for (const Candidate& candidate : logits_output.top) tokens.push_back(candidate.token);
  return tokens;
}

TEST(LogitsRequest, TopCandidatesEqualASortOfTheRow) {
  const std::vector<float> logits = random_floats(1509, 1);
  std::vector<Token> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return std::pair(-logits[a], a) < std::pair(-logits[b], b); });
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  for (const size_t top : {1U, 20U, 1509U}) {
    const LogitsOutput logits_output = choose(logits, {.top = top, .with_log_sum_exp = true});
    EXPECT_EQ(tokens_of(logits_output), std::vector(order.data(), order.data() + top));
    EXPECT_NEAR(logits_output.log_sum_exp, std::log(total), 1e-5);
  }
}

TEST(LogitsRequest, MaskAndBiasesComeFirst) {
  const std::array logits = {5.0F, 1.0F, 2.0F, 2.0F};
  const std::array allowed = {0b1110U};
  const std::array biases = {Adjustment{0, 100}, Adjustment{1, 2}};
  const LogitsOutput logits_output = choose(logits, {4, allowed, biases, true});
  EXPECT_THAT(tokens_of(logits_output), ElementsAre(1, 2, 3));
  EXPECT_NEAR(logits_output.log_sum_exp, std::log(std::exp(3) + 2 * std::exp(2)), 1e-6);
  EXPECT_THAT(choose(logits, {0, allowed, biases}).logits, ElementsAre(-INFINITY, 3, 2, 2));
  EXPECT_THAT(error_of([&] { choose(logits, {1, std::array{0U}}); }), HasSubstr("no token to choose"));
}

TEST(LogitsRequest, SkippingRunsMatchesAScanOfTheWholeRow) {
  std::mt19937 random(3);
  for (size_t round = 0; round < 60; ++round) {
    std::vector<float> logits = random_floats(5000, round);
    for (float& logit : logits) logit = std::round(8 * logit);  // Rounding creates many ties.
    std::vector<uint32_t> allowed(ceil_div(logits.size(), 32));
    for (uint32_t& word : allowed) word = random() % (1 + round % 20) == 0 ? random() : 0;
    allowed[round] |= 1;
    std::vector<Adjustment> adjustments;
    for (Token token = 0; token < 5000; token += 1 + static_cast<Token>(random() % 300)) {
      adjustments.push_back({token, static_cast<float>(random() % 41) - 20, random() % 2 == 0 ? 1.0F : 2.0F});
    }
    const std::vector<float> row = choose(logits, {0, allowed, adjustments}).logits;
    std::vector<Token> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t token) { return row[token] == -INFINITY; });
    std::sort(order.begin(), order.end(),
              [&](size_t a, size_t b) { return std::pair(-row[a], a) < std::pair(-row[b], b); });
    order.resize(std::min(order.size(), 1 + round));
    EXPECT_EQ(tokens_of(choose(logits, {1 + round, allowed, adjustments})), order) << "round " << round;
  }
}

TEST(LogitsRequest, RefusesToChooseFromLogitsThatAreNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    for (const size_t at : {0U, 50U, 99U}) {
      std::vector<float> logits = random_floats(100, 2);
      logits[at] = bad;
      EXPECT_THAT(error_of([&] { choose(logits, {.top = 1}); }), HasSubstr("not finite"));
    }
  }
}

TEST(Penalties, ApplyToTheTokensInTheirWindow) {
  const std::array<Token, 3> prompt = {9, 1, 2};
  const std::array<Token, 3> reply = {3, 2, 3};
  const auto is = [](Token token, float bias, float penalty) { return testing::FieldsAre(token, bias, penalty); };
  const Penalties penalties{.repeat = 2, .presence = 1, .frequency = 0.25, .window = 5};
  EXPECT_THAT(adjustments_for(std::array{Adjustment{7, 4}, Adjustment{3, 10}}, penalties, prompt, reply),
              ElementsAre(is(1, 0, 2), is(2, -1.25, 2), is(3, 8.5, 2), is(7, 4, 1)));
  EXPECT_THAT(choose(std::array{4.0F, -4.0F}, {0, {}, std::array{Adjustment{0, 1, 2}, Adjustment{1, 0, 2}}}).logits,
              ElementsAre(3, -8));
}

// Returns how often each of four tokens with probabilities 0.5, 0.3, 0.15 and 0.05 is sampled.
std::array<double, 4> shares(const SamplingOptions& options) {
  const std::array<Candidate, 4> candidates = {
      {{0, std::log(.5F)}, {1, std::log(.3F)}, {2, std::log(.15F)}, {3, std::log(.05F)}}};
  Sampler sampler(options);
  std::array<double, 4> counts{};
  for (int i = 0; i < 20000; ++i) counts.at(static_cast<size_t>(sampler.pick(candidates))) += 1.0 / 20000;
  return counts;
}

TEST(Sampler, FiltersAndThenAppliesTheTemperature) {
  const auto near = [](std::array<double, 4> expected) {
    return testing::Pointwise(testing::DoubleNear(0.012), expected);
  };
  EXPECT_THAT(shares({.temperature = 0}), near({1, 0, 0, 0}));
  EXPECT_THAT(shares({.temperature = 1}), near({.5, .3, .15, .05}));
  EXPECT_THAT(shares({.temperature = 1, .top_k = 2}), near({.625, .375, 0, 0}));
  EXPECT_THAT(shares({.temperature = 1, .min_p = 0.2}), near({.526, .316, .158, 0}));
  EXPECT_THAT(shares({.temperature = 0.5, .top_p = 0.7}), near({.735, .265, 0, 0}));
  EXPECT_EQ(shares({.temperature = 1, .seed = 4}), shares({.temperature = 1, .seed = 4}));
  EXPECT_NE(shares({.temperature = 1, .seed = 4}), shares({.temperature = 1, .seed = 5}));
  EXPECT_THAT(error_of([] { Sampler({.top_p = 1.5}); }), HasSubstr("top-p is 1.5"));
}

}  // namespace
}  // namespace shohin::test
