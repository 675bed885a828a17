#include <numeric>

#include "runtime/sampler.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const cpu::Kernels& kernels() { return cpu::select_tier("auto"); }

std::vector<Token> tokens_of(const Prediction& prediction) {
  std::vector<Token> tokens;
  tokens.reserve(prediction.top.size());
  for (const Candidate& candidate : prediction.top) tokens.push_back(candidate.token);
  return tokens;
}

TEST(Selection, TopCandidatesEqualASortOfTheRow) {
  const std::vector<float> logits = random_floats(1509, 1);
  std::vector<Token> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return std::pair(-logits[a], a) < std::pair(-logits[b], b); });
  double total = 0;
  for (const double logit : logits) total += std::exp(logit);
  for (const size_t top : {1U, 20U, 1509U}) {
    const Prediction prediction = select(kernels(), logits, {.top = top});
    EXPECT_EQ(tokens_of(prediction), std::vector(order.data(), order.data() + top));
    EXPECT_NEAR(prediction.log_sum_exp, std::log(total), 1e-5);
  }
}

TEST(Selection, MaskAndBiasesComeFirst) {
  const std::array logits = {5.0F, 1.0F, 2.0F, 2.0F};
  const std::array allowed = {0b1110U};
  const std::array biases = {Candidate{0, 100}, Candidate{1, 2}};
  const Prediction prediction = select(kernels(), logits, {4, allowed, biases});
  EXPECT_THAT(tokens_of(prediction), ElementsAre(1, 2, 3));
  EXPECT_NEAR(prediction.log_sum_exp, std::log(std::exp(3) + 2 * std::exp(2)), 1e-6);
  EXPECT_THAT(select(kernels(), logits, {0, allowed, biases}).logits, ElementsAre(-INFINITY, 3, 2, 2));
  EXPECT_THAT(error_of([&] { select(kernels(), logits, {1, std::array{0U}}); }), HasSubstr("no token to choose"));
}

TEST(Selection, RefusesToChooseFromLogitsThatAreNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    for (const size_t at : {0U, 50U, 99U}) {
      std::vector<float> logits = random_floats(100, 2);
      logits[at] = bad;
      EXPECT_THAT(error_of([&] { select(kernels(), logits, {.top = 1}); }), HasSubstr("not finite"));
    }
  }
}

// How often each of four tokens with probabilities 0.5, 0.3, 0.15 and 0.05 is drawn.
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
