// Compares the reference and the engine with logits that were recorded from Transformers.
#include "reference/model.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 2> kModels = {
    {{"mame", "mame-Q1_0.gguf"}, {"mame2", "mame2-PTQ1_0.gguf"}}};

TEST(Reference, MatchesTransformersAtEveryPosition) {
  for (const auto& [name, file] : kModels) {
    const Loaded loaded(builtin(file));
    const reference::Rows expected = stored_logits(name);
    const reference::Rows actual = reference::Model(loaded.model.file(), 2).logits(mame_conversation());
    ASSERT_EQ(actual.size(), 406);
    for (size_t p = 0; p < actual.size(); ++p)
      ASSERT_LT(relative_error(actual[p], expected.at(p)), 1e-4) << name << " at " << p;
  }
}

class Mame : public testing::TestWithParam<Setting> {};

TEST_P(Mame, ExactModeMatchesTransformersThroughPrefillAndDecode) {
  SKIP_UNLESS_RUNNABLE(GetParam());
  EngineOptions options = GetParam().options;
  options.exact = true;
  const std::vector<Token> tokens = mame_conversation();
  for (const auto& [name, file] : kModels) {
    const Loaded loaded(builtin(file));
    const reference::Rows expected = stored_logits(name);
    Engine engine(loaded.model, make_plan(loaded.model, options));
    std::vector<LogitsOutput> rows = engine.predict_each(0, std::span(tokens).first(120));
    for (size_t p = 120; p < 134; ++p) rows.push_back(engine.predict_next(0, std::span(tokens).subspan(p, 1), {}));
    for (size_t p = 0; p < rows.size(); ++p)
      ASSERT_LT(relative_error(rows[p].logits, expected[p]), 1e-4) << name << " at " << p;
  }
}

std::vector<Setting> on_every_tier() {
  std::vector<Setting> settings;
  for (const cpu::Kernels* tier : cpu::supported_tiers()) settings.push_back(on_cpu(tier->name));
  return settings;
}

INSTANTIATE_TEST_SUITE_P(Cpu, Mame, testing::ValuesIn(on_every_tier()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Backends, Mame, testing::Values(on_vulkan("portable")), testing::PrintToStringParamName());

}  // namespace
}  // namespace shohin::test
