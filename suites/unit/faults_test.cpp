// Parity fails, and names the sublayer, when the engine runs a damaged Mame and the reference an intact one.
#include "harness/parity/published.h"
#include "suites/unit/parity_support.h"

namespace shohin::test {
namespace {

using results::Verdict;
using testing::HasSubstr;
using testing::StartsWith;

constexpr size_t kBlockBytes = 18;

void edit_floats(FileBytes& file, std::string_view tensor, const std::function<void(std::span<float>)>& edit) {
  const std::span<uint8_t> data = tensor_data(file, tensor);
  edit({reinterpret_cast<float*>(data.data()), data.size() / sizeof(float)});
}

void zero_blocks(FileBytes& file, std::string_view name,
                 const std::function<bool(size_t rows_left, size_t blocks_left)>& chosen) {
  const gguf::Tensor tensor = gguf::File("test.gguf", file).tensor(name);
  const std::span<uint8_t> data = tensor_data(file, name);
  const size_t blocks_per_row = tensor.row_bytes() / kBlockBytes;
  for (size_t i = 0; i < tensor.rows() * blocks_per_row; ++i) {
    if (chosen(tensor.rows() - i / blocks_per_row, blocks_per_row - i % blocks_per_row))
      store_unaligned(&data[i * kBlockBytes], uint16_t{0});
  }
}

void reverse_taps(FileBytes& file) {
  edit_floats(file, "blk.2.ssm_conv1d.weight", [](std::span<float> taps) {
    for (size_t i = 0; i < taps.size(); i += 4) std::reverse(&taps[i], &taps[i] + 4);
  });
}

void shrink_rope_base(FileBytes& file) {
  const Bytes base = gguf::File("test.gguf", file).value("qwen35.rope.freq_base").bytes();
  store_unaligned(file.data() + (base.data() - file.data()), 1e6F);
}

void drop_columns(FileBytes& file) {
  zero_blocks(file, "blk.5.ffn_down.weight", [](size_t, size_t blocks_left) { return blocks_left == 1; });
}

void drop_rows(FileBytes& file) {
  zero_blocks(file, "blk.4.ffn_up.weight", [](size_t rows_left, size_t) { return rows_left <= 32; });
}

void drop_head_row(FileBytes& file) {
  zero_blocks(file, "output.weight", [](size_t rows_left, size_t) { return rows_left == 1; });
}

void drop_embedding_columns(FileBytes& file) {
  zero_blocks(file, "token_embd.weight", [](size_t, size_t blocks_left) { return blocks_left == 1; });
}

void raise_attention_scale(FileBytes& file) {
  edit_floats(file, "blk.7.attn_q_norm.weight", [](std::span<float> weights) {
    for (float& weight : weights) weight *= 1.13F;
  });
}

void ignore_decay_bias(FileBytes& file) {
  for (const int layer : {0, 1, 2, 4, 5, 6}) {
    edit_floats(file, fmt::format("blk.{}.ssm_dt.bias", layer),
                [](std::span<float> bias) { std::fill(bias.begin(), bias.end(), 0); });
  }
}

void overflow(FileBytes& file) {
  edit_floats(file, "blk.1.post_attention_norm.weight", [](std::span<float> weights) { weights[0] = 3e38F; });
}

TEST(SelfCheck, PassesASoundEngineAndNamesAWrongKernelOfMame) {
  const Loaded sound(builtin("mame-Q1_0.gguf"));
  FileBytes bytes = sound.bytes;
  for (int layer = 0; layer < 8; ++layer) {
    zero_blocks(bytes, fmt::format("blk.{}.ffn_down.weight", layer), [](size_t, size_t left) { return left == 1; });
  }
  const Loaded damaged(std::move(bytes));
  const reference::Model reference(sound.model.file(), 2);
  Progress silent;
  const auto check = [&](const Model& model) {
    Engine engine(model, make_plan(model, on_cpu().options));
    return parity::check_briefly({engine, reference, mame_conversation(), silent});
  };
  EXPECT_EQ(check(sound.model).verdict, Verdict::kPass);
  const results::Check failed = check(damaged.model);
  EXPECT_EQ(failed.verdict, Verdict::kFail);
  EXPECT_THAT(failed.reason, StartsWith("blk.7.ffn"));
}

struct Fault {
  const char* name;
  void (*plant)(FileBytes&);
  const char* sublayer;
  bool shows_above_rounding;
};

std::ostream& operator<<(std::ostream& out, const Fault& fault) { return out << fault.name; }

class Faults : public testing::TestWithParam<Fault> {};

std::vector<results::Check> parity_with(void (*plant)(FileBytes&), const Setting& setting) {
  const Loaded sound(builtin("mame-Q1_0.gguf"));
  FileBytes bytes = sound.bytes;
  plant(bytes);
  return run_parity(Loaded(bytes).model, sound.model, setting.options, mame_conversation());
}

TEST_P(Faults, AreCaughtAndNamed) {
  const auto checks = parity_with(GetParam().plant, on_cpu());
  const std::string sublayer = std::string(GetParam().sublayer) + " (";
  if (GetParam().shows_above_rounding) {
    EXPECT_EQ(checks.at(0).verdict, Verdict::kFail);
    EXPECT_THAT(checks.at(0).reason, StartsWith(sublayer));
  }
  EXPECT_EQ(checks.at(1).verdict, Verdict::kFail);
  EXPECT_THAT(checks.at(1).reason, StartsWith(sublayer));
}

INSTANTIATE_TEST_SUITE_P(Mame, Faults,
                         testing::Values(Fault{"reversed_taps", reverse_taps, "blk.2.deltanet", true},
                                         Fault{"rope_base", shrink_rope_base, "blk.3.attention", true},
                                         Fault{"lost_columns", drop_columns, "blk.5.ffn", true},
                                         Fault{"lost_rows", drop_rows, "blk.4.ffn", true},
                                         Fault{"attention_scale", raise_attention_scale, "blk.7.attention", true},
                                         Fault{"ignored_decay_bias", ignore_decay_bias, "blk.0.deltanet", false},
                                         Fault{"lost_head_row", drop_head_row, "head", false},
                                         Fault{"embedding", drop_embedding_columns, "embedding", true},
                                         Fault{"overflow", overflow, "blk.1.ffn", true}),
                         testing::PrintToStringParamName());

TEST(PlantedFaults, TheLogitsCheckFailsOnGrossFaultsAndNaN) {
  for (const auto plant : {reverse_taps, overflow})
    EXPECT_EQ(parity_with(plant, on_cpu()).at(2).verdict, Verdict::kFail);
}

TEST(PlantedFaults, AreNamedOnVulkanToo) {
  const Setting setting = on_vulkan("portable");
  SKIP_UNLESS_RUNNABLE(setting);
  const auto checks = parity_with(drop_rows, setting);
  EXPECT_THAT(checks.at(0).reason, StartsWith("blk.4.ffn ("));
  EXPECT_THAT(checks.at(1).reason, StartsWith("blk.4.ffn ("));
}

TEST(PlantedFaults, ABaseOfAnotherShapeIsRefused) {
  const Loaded mame(builtin("mame-Q1_0.gguf"));
  const Loaded tiny(generate(blueprint("tiny")));
  EXPECT_THAT(error_of([&] { run_parity(mame.model, tiny.model, on_cpu().options, std::array{1}); }),
              HasSubstr("is another model"));
}

TEST(PlantedFaults, PublishedOutputsCatchOtherTokensAndOtherLogits) {
  const Loaded mame(builtin("mame-Q1_0.gguf"));
  Engine engine(mame.model, make_plan(mame.model, on_cpu().options));
  const std::vector<Token> tokens = mame_conversation();
  const std::span<const Token> prompt = std::span(tokens).first(313);
  // The next token is all but certain, so its log-probability is near 0.
  const checkpoint::PublishedOutput sound{.tokens = {prompt.begin(), prompt.end()},
                                          .continuation = {tokens[313], tokens[314], tokens[315]},
                                          .first_step = {{tokens[313], 0}},
                                          .first_step_is_normalized = true};
  EXPECT_EQ(parity::check_published(engine, prompt, sound).verdict, Verdict::kPass);
  const auto reason_with = [&](const std::function<void(checkpoint::PublishedOutput&)>& edit) {
    checkpoint::PublishedOutput other = sound;
    edit(other);
    const results::Check check = parity::check_published(engine, prompt, other);
    EXPECT_EQ(check.verdict, Verdict::kFail);
    return check.reason;
  };
  EXPECT_THAT(reason_with([](auto& output) { output.continuation[2] = 9; }), StartsWith("top1_shortfall at step 2"));
  EXPECT_THAT(reason_with([](auto& output) { output.first_step[0].logit = -2; }), StartsWith("logit_difference"));
  EXPECT_THAT(reason_with([](auto& output) { output.tokens[0] = 9; }), HasSubstr("tokenizer"));
}

}  // namespace
}  // namespace shohin::test
