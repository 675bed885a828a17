#include "harness/synth/generate.h"
#include "reference/model.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

double rms(const reference::Rows& rows) {
  double squares = 0;
  for (const reference::Vector& row : rows) {
    for (const double value : row) squares += value * value / static_cast<double>(rows.size() * row.size());
  }
  return std::sqrt(squares);
}

TEST(Synth, SublayersAddAboutUnitSizeAndLogitsArePeaked) {
  for (const char* shape : {"tiny", "tiny-2", "tiny-2-tied", "tiny-qwen3", "tiny-llama"}) {
    for (const bool outliers : {false, true}) {
      const Loaded loaded(generate(synth::make_blueprint({.shape = synth::shape_named(shape), .outliers = outliers})));
      const auto check_size = [&](size_t sublayer, std::span<const reference::Trial> trials) {
        const double expected = sublayer == loaded.model.head_index() ? 3 : 1;
        // With outliers, three channels dominate, so the size varies much more by chance.
        const double factor = outliers ? 4 : 1.5;
        EXPECT_THAT(rms(trials.front().output),
                    testing::AllOf(testing::Gt(expected / factor), testing::Lt(expected * factor)))
            << shape << (outliers ? " with outliers, " : ", ") << loaded.model.sublayers()[sublayer].name;
      };
      reference::Model(loaded.model.file(), 2).logits(random_tokens(32, 701, 1), check_size);
    }
  }
}

TEST(Synth, OutliersAreAHundredTimesTheRestAndDecayRatesVaryWidely) {
  const synth::Blueprint made =
      synth::make_blueprint({.shape = synth::shape_named("27b"), .num_layers = 1, .outliers = true});
  const auto values_of = [&](std::string_view name) {
    const auto& tensors = made.header.tensors;
    const auto found =
        std::find_if(tensors.begin(), tensors.end(), [&](const auto& tensor) { return tensor.name == name; });
    std::vector<float> values = made.fillings.at(static_cast<size_t>(found - tensors.begin())).values;
    std::sort(values.begin(), values.end());
    return values;
  };
  const std::vector<float> norm = values_of("blk.0.attn_norm.weight");
  EXPECT_LT(norm[norm.size() - 4], 1.3);
  EXPECT_GT(norm[norm.size() - 3], 74);
  EXPECT_LT(values_of("blk.0.ssm_a").front(), -0.9);
  EXPECT_GT(values_of("blk.0.ssm_a").back(), -0.001);

  const auto& tokens = std::get<std::vector<std::string>>(made.header.values.at("tokenizer.ggml.tokens"));
  ASSERT_EQ(tokens.size(), 248320);
  EXPECT_EQ(tokens[248046], "<|im_end|>");
  EXPECT_EQ(tokens[248069], "</think>");
  // The real header is 11.0 MB, nearly all of it tokens and merges.
  EXPECT_NEAR(static_cast<double>(made.header.serialize().size()), 11e6, 2e6);
}

TEST(Synth, TheSeedAloneDecidesTheBytes) {
  const synth::Blueprint made = blueprint("tiny-2");
  FileBytes threaded;
  synth::generate(made, 3, [&](Bytes bytes) { threaded.insert(threaded.end(), bytes.begin(), bytes.end()); });
  EXPECT_TRUE(threaded == generate(made));
  EXPECT_FALSE(threaded == generate(synth::make_blueprint({.shape = synth::shape_named("tiny-2"), .seed = 1})));
}

}  // namespace
}  // namespace shohin::test
