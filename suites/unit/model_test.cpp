#include "reference/model.h"

#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using gguf::Header;
using gguf::Type;
using testing::AllOf;
using testing::HasSubstr;
using Ints = std::vector<int32_t>;
using Names = std::vector<std::string>;

// Only the header matters here, so the data is zero.
FileBytes edited(std::string_view shape, const std::function<void(Header&)>& edit) {
  Header header = blueprint(shape).header;
  edit(header);
  FileBytes bytes = header.serialize();
  bytes.resize(bytes.size() + header.data_bytes());
  return bytes;
}

void expect_refusal(std::string_view shape, const std::function<void(Header&)>& edit, const std::string& cause) {
  EXPECT_THAT(error_of([&] { const Loaded loaded(edited(shape, edit)); }),
              AllOf(HasSubstr("test.gguf: "), HasSubstr(cause)));
}

void expect_refusal(std::string_view shape, const std::string& key, const Header::Entry& value,
                    const std::string& cause) {
  expect_refusal(shape, [&](Header& header) { header.values[key] = value; }, cause);
}

TEST(Model, IdentifiesCompanionFilesAndUnsupportedModels) {
  expect_refusal("tiny", "general.architecture", std::string("clip"), "vision tower");
  expect_refusal("tiny", "general.architecture", std::string("dspark"), "drafter");
  expect_refusal("tiny", "general.architecture", std::string("dflash"), "drafter");
  expect_refusal("tiny", "general.architecture", std::string("gemma3"), "architecture gemma3 is not supported");
  expect_refusal("tiny", "split.count", 3U, "one of 3 parts");
}

TEST(Model, RefusesKeysOutOfRange) {
  expect_refusal("tiny", "qwen35.block_count", 4000000000U, "qwen35.block_count is 4000000000");
  expect_refusal("tiny", "qwen35.block_count", 5U, "tensor blk.4.attn_norm.weight is missing");
  expect_refusal("tiny", "qwen35.block_count", 3U, "tensor blk.3.attn_norm.weight is not part of qwen35");
  expect_refusal("tiny", "qwen35.attention.head_count", 0U, "head_count is 0");
  expect_refusal("tiny", "qwen35.attention.head_count_kv", 3U, "cannot be shared among 3 KV heads");
  expect_refusal("tiny", "qwen35.rope.dimension_count", 512U, "dimension_count is 512");
  expect_refusal("tiny", "qwen35.ssm.conv_kernel", 3U, "conv_kernel is 3");
  expect_refusal("tiny", "qwen35.ssm.time_step_rank", 5U, "not a multiple of 2");
  expect_refusal("tiny", "qwen35.nextn_predict_layers", 4U, "nextn_predict_layers is 4");
  expect_refusal("tiny", "qwen35.attention.layer_norm_rms_epsilon", NAN, "epsilon is nan");
  expect_refusal("tiny", "qwen35.feed_forward_length", 1024U,
                 "has the shape [512, 768], and the header's keys call for [512, 1024]");
  expect_refusal("tiny-qwen3", "qwen3.rope.scaling.type", std::string("longrope"), "longrope is not supported");
}

TEST(Model, RefusesTensorsThatItWouldHaveToIgnoreOrCannotRun) {
  expect_refusal(
      "tiny-llama", [](Header& h) { h.tensors.push_back({"rope_freqs.weight", {32}}); },
      "rope_freqs.weight is not part of llama");
  expect_refusal(
      "tiny", [](Header& h) { h.tensors.front().type = Type::kQ3_K; }, "output.weight has the unsupported type Q3_K");
}

TEST(Model, RefusesInvalidHadamardMetadata) {
  const std::string key = "prism.hadamard.";
  expect_refusal("tiny-2", key + "version", 3U, "version is 3");
  expect_refusal("tiny-2", key + "version", 2U, "tied_output must be true in version 2");
  expect_refusal("tiny-2", key + "block_size", 96U, "not a power of two");
  expect_refusal("tiny-2", key + "block_size", 8192U, "up to 4096");
  expect_refusal("tiny-2", key + "block_size", 512U, "sign_widths holds 768");
  expect_refusal("tiny-2", key + "transform", std::string("dct"), "transform is dct");
  expect_refusal("tiny-2", key + "axis", std::string("output"), "axis is output");
  expect_refusal("tiny-2", key + "sign_mode", std::string("seeded"), "sign_mode is seeded");
  expect_refusal("tiny-2", key + "sign_widths", Ints{512, 768}, "adds up to less");
  expect_refusal("tiny-2", key + "sign_widths", Ints{512, 768, 1 << 30}, "adds up to more");
  expect_refusal("tiny-2", key + "sign_widths", Ints{512, 256, 1536}, "is not among prism.hadamard.sign_widths");
  expect_refusal("tiny-2", key + "sign_values", Ints(2304, 0), "other than 1 and -1");
  expect_refusal("tiny-2", key + "weight_names", Names{}, "weight_names is empty");
  expect_refusal("tiny-2", key + "weight_names", Names{"output.weight", "output.weight"}, "twice");
  expect_refusal("tiny-2", key + "weight_names", Names{"blk.0.ssm_alpha.weight"}, "cannot be rotated");
  expect_refusal("tiny-2", key + "weight_names", Names{"blk.9.ffn_up.weight"}, "blk.9.ffn_up.weight is missing");
  expect_refusal("tiny-2", key + "inverse_weight_names", Names{"output.weight"}, "only token_embd.weight");
  expect_refusal("tiny-2", [&](Header& h) { h.values.erase(key + "version"); }, "version is missing");
  expect_refusal("tiny-2-tied", key + "inverse_weight_names", Names{}, "needs a rotated token_embd.weight");
  const auto as_version_1 = [&](Header& header) {
    header.values[key + "version"] = 1U;
    header.values.erase(key + "tied_output");
  };
  expect_refusal("tiny-2-tied", as_version_1, "needs prism.hadamard.version 2");
}

TEST(Model, RefusesNumbersThatAreNotFinite) {
  FileBytes bytes = generate(blueprint("tiny"));
  store_unaligned(tensor_data(bytes, "blk.2.ffn_up.weight").data() + 18 * 77, uint16_t{0x7e00});
  const Loaded loaded(bytes);
  EXPECT_THAT(error_of([&] { const Engine engine(loaded.model, make_plan(loaded.model, on_cpu().options)); }),
              HasSubstr("test.gguf: corrupt: blk.2.ffn_up.weight holds a scale that is not finite"));
  store_unaligned(tensor_data(bytes, "blk.1.ssm_a").data(), INFINITY);
  EXPECT_THAT(error_of([&] { const Loaded again(bytes); }), HasSubstr("blk.1.ssm_a holds a value that is not finite"));
}

TEST(Model, SkipsTheMtpLayer) {
  const Loaded plain(generate(blueprint("tiny-2")));
  const Loaded with_mtp(generate(synth::make_blueprint({.shape = synth::shape_named("tiny-2"), .mtp = true})));
  EXPECT_EQ(with_mtp.model.file().tensors().size(), plain.model.file().tensors().size() + 15);
  EXPECT_EQ(with_mtp.model.parameters(), plain.model.parameters());
  const std::array tokens = {5, 6, 7};
  const auto logits = [&](const Model& model) {
    return Engine(model, make_plan(model, on_cpu().options)).predict_next(0, tokens, {}).logits;
  };
  EXPECT_EQ(logits(with_mtp.model), logits(plain.model));
  EXPECT_EQ(reference::Model(with_mtp.model.file(), 1).logits(tokens),
            reference::Model(plain.model.file(), 1).logits(tokens));
}

TEST(Model, AListOfRecurrentLayersOverridesTheInterval) {
  const Loaded loaded(edited("tiny", [](Header& header) {
    header.values["qwen35.full_attention_interval"] = 2U;
    header.values["qwen35.attention.recurrent_layers"] = Ints{1, 1, 1, 0};
  }));
  EXPECT_THAT(loaded.model.config().recurrent, testing::ElementsAre(true, true, true, false));
  EXPECT_EQ(reference::Hyperparameters(loaded.model.file()).is_deltanet, loaded.model.config().recurrent);
}

TEST(Model, YarnScalesTheFrequenciesOfThe8BAsPublished) {
  const Loaded loaded(
      edited("tiny-qwen3", [](Header& h) { h.values["qwen3.rope.scaling.original_context_length"] = 16384U; }));
  const RopeConfig& rope = loaded.model.config().attention.rope;
  const auto slowing = [&](size_t pair) {
    return rope.frequencies[pair] / std::pow(1e6, -static_cast<double>(pair) / 64);
  };
  EXPECT_NEAR(rope.amplitude, 1.138629436, 1e-9);
  EXPECT_NEAR(slowing(20), 1, 1e-12);
  EXPECT_NEAR(slowing(21), 1 - 0.75 / 17, 1e-12);
  EXPECT_NEAR(slowing(37), 0.25, 1e-12);
}

}  // namespace
}  // namespace shohin::test
