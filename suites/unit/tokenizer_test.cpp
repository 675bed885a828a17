// suites/interop compares the token ids with Hugging Face's on a wide range of text.
#include "text/tokenizer.h"

#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Tokenizers : public testing::Test {
 protected:
  Loaded mame_{builtin("mame-Q1_0.gguf")};
  Tokenizer tokenizer_{mame_.model.file()};
};

TEST_F(Tokenizers, TheStoredConversationRoundTrips) {
  const std::vector<Token> tokens = mame_conversation();
  EXPECT_THAT(tokenizer_.decode(tokens), testing::StartsWith("<|im_start|>system\n"));
  EXPECT_EQ(tokenizer_.encode(tokenizer_.decode(tokens)), tokens);
}

TEST_F(Tokenizers, AnyTextRoundTripsInComposedForm) {
  const std::string text = std::string("\t 盆栽 🌳‍ ١٢\r\n\r\n  it's\x7f\xc2\xad") + '\0' + "x   ";
  EXPECT_EQ(tokenizer_.decode(tokenizer_.encode(text)), text);
  EXPECT_EQ(tokenizer_.encode("cafe\xcc\x81"), tokenizer_.encode("caf\xc3\xa9"));
  EXPECT_THAT(tokenizer_.encode(""), ElementsAre());
}

TEST_F(Tokenizers, ControlTokensCanStayText) {
  EXPECT_THAT(tokenizer_.encode("<|im_end|><think>"), ElementsAre(1502, 1507));
  const std::vector<Token> as_text = tokenizer_.encode("<|im_end|><think>", Tokenizer::Controls::kAsText);
  EXPECT_THAT(as_text, testing::AllOf(testing::Not(Contains(1502)), Contains(1507)));
  EXPECT_TRUE(tokenizer_.ends_generation(1500) && tokenizer_.ends_generation(1502));
  EXPECT_FALSE(tokenizer_.ends_generation(1501));
}

TEST_F(Tokenizers, LongRunsWithoutABreakAreHandled) {
  for (const std::string unit : {"the", " ", " \t", "\n ", "!", "<|im_"}) {
    std::string text;
    while (text.size() < 300000) text += unit;
    EXPECT_TRUE(tokenizer_.decode(tokenizer_.encode(text + "x")) == text + "x") << unit;
  }
}

TEST_F(Tokenizers, ErrorsSayWhyTextIsInvalid) {
  EXPECT_THAT(error_of([&] { tokenizer_.encode("caf\xe9 au lait"); }), HasSubstr("not valid UTF-8 at byte 3"));
  EXPECT_THAT(error_of([&] { tokenizer_.encode(std::string(Tokenizer::kMaxTextBytes + 1, 'a')); }),
              HasSubstr("the limit is"));
}

TEST(PreTokenizers, DifferOnMarksAndDigits) {
  EXPECT_THAT(PreTokenizer("qwen2").split("कि 12"), ElementsAre("क", "ि", " ", "1", "2"));
  EXPECT_THAT(PreTokenizer("qwen35").split("कि I'LL"), ElementsAre("कि", " I", "'LL"));
  EXPECT_THAT(PreTokenizer("smollm").split("a  12\n\nb"), ElementsAre("a", "  ", "1", "2", "\n", "\n", "b"));
}

TEST(Vocabularies, ErrorsSayWhyOneIsInvalid) {
  const auto refusal = [](const std::string& key, const gguf::Header::Entry& value) {
    gguf::Header header{blueprint("tiny").header.values};
    header.values["tokenizer.ggml." + key] = value;
    const FileBytes bytes = header.serialize();
    return error_of([&] { const Tokenizer tokenizer(gguf::File("test.gguf", bytes)); });
  };
  EXPECT_THAT(refusal("model", std::string("llama")),
              HasSubstr("test.gguf: the tokenizer model llama is not supported"));
  EXPECT_THAT(refusal("pre", std::string("tekken")), HasSubstr("pre-tokenizer tekken"));
  EXPECT_THAT(refusal("token_type", std::vector<int32_t>{1}), HasSubstr("701 tokens have 1 token types"));
  EXPECT_THAT(refusal("merges", std::vector<std::string>{"! ?"}), HasSubstr("merge 0 uses or makes a token"));
  EXPECT_THAT(refusal("eos_token_id", 701U), HasSubstr("outside the vocabulary"));
}

}  // namespace
}  // namespace shohin::test
