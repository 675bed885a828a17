#include "harness/synth/random.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using gguf::Type;
using testing::AllOf;
using testing::HasSubstr;

std::string refusal(const FileBytes& bytes) {
  return error_of([&] { const gguf::File file("test.gguf", bytes); });
}

FileBytes with_zero_data(const gguf::Header& header) {
  FileBytes bytes = header.serialize();
  bytes.resize(bytes.size() + header.data_bytes());
  return bytes;
}

// One key "k" holding [1, 2], and one F32 tensor "t" of 8 by 2.
FileBytes small_file() { return with_zero_data({{{"k", std::vector<int32_t>{1, 2}}}, {{"t", {8, 2}, Type::kF32}}}); }

TEST(Gguf, ReadsBackWhatWasWritten) {
  const FileBytes bytes = with_zero_data(
      {{{"count", 7U}, {"negative", -3}, {"real", 0.5F}, {"names", std::vector<std::string>{"a", "", "é"}}},
       {{"odd", {3}, Type::kF16}, {"matrix", {128, 3}, Type::kQ1_0}}});
  const gguf::File file("test.gguf", bytes);
  EXPECT_EQ(file.value("count").integer(), 7);
  EXPECT_EQ(file.value("negative").integer(), -3);
  EXPECT_EQ(file.value("real").real(), 0.5);
  EXPECT_THAT(file.value("names").strings(), testing::ElementsAre("a", "", "é"));
  EXPECT_EQ(file.tensor("matrix").offset, 32);
  EXPECT_EQ(file.tensor("matrix").data.size(), 54);
  EXPECT_THAT(error_of([&] { file.value("real").integer(); }), HasSubstr("key real holds a f32, not an integer"));
}

TEST(Gguf, IdentifiesFilesThatAreNotGguf) {
  const auto text = [](std::string_view content) { return refusal({content.begin(), content.end()}); };
  EXPECT_THAT(text(""), HasSubstr("test.gguf: not a GGUF file: it is empty"));
  EXPECT_THAT(text("version https://git-lfs.github.com/spec/v1"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(text("<!DOCTYPE html>"), HasSubstr("web page"));
  EXPECT_THAT(text("12345678{\"__metadata__\""), HasSubstr("safetensors"));
}

TEST(Gguf, RefusesEveryTruncation) {
  const FileBytes whole = small_file();
  for (size_t length = 4; length < whole.size(); ++length) {
    EXPECT_THAT(refusal(FileBytes(whole.data(), whole.data() + length)), HasSubstr("truncated")) << length;
  }
}

TEST(Gguf, RefusesHostileFields) {
  struct Case {
    size_t offset;
    uint64_t value;
    size_t width;
    const char* cause;
  };
  for (const Case& hostile : std::initializer_list<Case>{{4, 1, 4, "version 1 is not supported"},
                                                         {4, 3U << 24, 4, "big-endian"},
                                                         {8, ~0ULL, 8, "tensors; the limit is"},
                                                         {16, 1ULL << 40, 8, "keys; the limit is"},
                                                         {24, ~0ULL, 8, "the header needs"},
                                                         {33, 13, 4, "key k has the unknown value type 13"},
                                                         {41, 1ULL << 62, 8, "key k claims"},
                                                         {66, 5, 4, "tensor t has 5 dimensions"},
                                                         {70, 0, 8, "a dimension of 0"},
                                                         {78, 1ULL << 61, 8, "1 to 2^40 weights"},
                                                         {86, 99, 4, "tensor t has the unsupported type id 99"},
                                                         {86, 41, 4, "not a multiple of the Q1_0 block size (128)"},
                                                         {90, ~0ULL - 31, 8, "tensor t has the offset"},
                                                         {90, 4, 8, "not a multiple of 32"},
                                                         {90, 32, 8, "truncated"}}) {
    FileBytes bytes = small_file();
    std::memcpy(&bytes[hostile.offset], &hostile.value, hostile.width);
    EXPECT_THAT(refusal(bytes), AllOf(HasSubstr("test.gguf: "), HasSubstr(hostile.cause)));
  }
}

TEST(Gguf, RefusesRepeatsOverlapsAndBadAlignment) {
  EXPECT_THAT(refusal(with_zero_data({{}, {{"t", {8}}, {"t", {8}}}})), HasSubstr("tensor t occurs twice"));
  EXPECT_THAT(refusal(with_zero_data({{{"general.alignment", 0U}}, {}})), HasSubstr("general.alignment is 0"));
  FileBytes bytes = with_zero_data({{}, {{"a", {8}}, {"b", {8}}}});
  store_unaligned(&bytes[82], uint64_t{0});
  EXPECT_THAT(refusal(bytes), HasSubstr("overlaps"));
}

TEST(Gguf, TellsTheLayoutsOfType42Apart) {
  for (const Type layout : {Type::kQ2_0, Type::kQ2_0_G128}) {
    const gguf::TensorSpec matrix{"matrix", {512, 8}, layout};
    for (const gguf::Header& header : {gguf::Header{{}, {matrix}}, gguf::Header{{}, {matrix, {"norm", {8}}}}}) {
      const FileBytes bytes = with_zero_data(header);
      EXPECT_EQ(gguf::File("test.gguf", bytes).tensor("matrix").type, layout);
    }
    FileBytes cut = with_zero_data({{}, {matrix, {"second", {512, 8}, layout}}});
    cut.resize(cut.size() - 64);  // As long as the second would be in the other layout.
    EXPECT_THAT(refusal(cut), HasSubstr("truncated"));
  }
}

TEST(Gguf, RefusesType42ThatFitsNeitherOrBothOrIsOxiBonsais) {
  FileBytes bytes = with_zero_data({{}, {{"matrix", {512, 8}, Type::kQ2_0}}});
  bytes.resize(bytes.size() + 320);
  EXPECT_THAT(refusal(bytes), HasSubstr("neither group 64 nor group 128"));
  EXPECT_THAT(refusal(with_zero_data({{}, {{"matrix", {128, 1}, Type::kQ2_0}}})), HasSubstr("ambiguous"));
  EXPECT_THAT(refusal(with_zero_data({{{"general.quantization_version", std::string("TQ2_0_G128")}}, {}})),
              HasSubstr("OxiBonsai"));
  EXPECT_THAT(refusal(with_zero_data({{{"oxibonsai.quant_format", true}}, {}})), HasSubstr("OxiBonsai"));
}

// Under the sanitizers, this shows that no header makes the loader or the kernels access memory out of bounds.
TEST(Gguf, ADamagedHeaderIsRefusedOrRuns) {
  synth::Options options{.shape = synth::shape_named("tiny-2")};
  options.shape.hidden_size = options.shape.intermediate_size = 256;
  options.shape.vocab_size = 290;
  options.shape.head_dim = 64;
  FileBytes bytes = generate(synth::make_blueprint(options));
  // Most of the header is Hadamard signs and text, so damage only what determines sizes: the scalar keys and the tensor
  // table.
  std::vector<size_t> targets;
  {
    const gguf::File file("test.gguf", bytes);
    const auto offset_of = [&](const void* at) {
      return static_cast<size_t>(static_cast<const uint8_t*>(at) - bytes.data());
    };
    for (const gguf::Value& value : file.values()) targets.insert(targets.end(), 8, offset_of(value.bytes().data()));
    for (size_t at = offset_of(file.tensors().front().name.data()); at < file.data_start(); at += 8)
      targets.push_back(at);
  }
  synth::Random random(1, "damage");
  size_t refused = 0;
  for (int round = 0; round < 300; ++round) {
    const size_t at = targets[random.below(targets.size())] + random.below(4) * random.below(2);
    const uint8_t before =
        std::exchange(bytes[at], static_cast<uint8_t>(random.below(2) == 0 ? random.below(9) : random.next()));
    try {
      const Model model(std::make_shared<gguf::File>("test.gguf", bytes));
      Engine engine(model, make_plan(model, on_cpu().options));
      EXPECT_EQ(engine.predict_next(0, std::array{1, 2}, {}).logits.size(), 290) << "byte " << at;
    } catch (const Error&) {
      ++refused;
    }
    bytes[at] = before;
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(100), testing::Lt(300)));
}

}  // namespace
}  // namespace shohin::test
