// Tests OutputProcessor with scripted logits, without an engine.
#include "conversation/output_processor.h"

#include "conversation/input_processor.h"
#include "cpu/cpu_backend.h"
#include "reference/model.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using testing::HasSubstr;
using LogitsAfter = std::function<std::vector<float>(std::span<const Token>)>;

constexpr std::string_view kJsonTemplate =
    "{% for m in messages %}{{ m.content }}{% if m.tool_calls %}<tool_call>{% endif %}{% endfor %}";

class Replies : public testing::Test {
 protected:
  struct Result {
    ReplyText text;
    Finish finish;
    size_t tokens;
    size_t reasoning_tokens;
  };

  Result run(const InputProcessor& input_processor, const OutputRules& rules, const ReplyOptions& options,
             const LogitsAfter& source) const {
    const auto tokenized = std::make_shared<TokenizedRequest>(input_processor.process_chat(hello_, rules, options));
    OutputProcessor output_processor(input_processor.tokenizer(), tokenized);
    for (std::vector<Token> tokens = tokenized->prompt.tokens; output_processor.finish() == Finish::kNotYet;) {
      const std::vector<float> row = source(tokens);
      const auto next = output_processor.take(
          select({row, cpu::summarize(cpu::select_tier("auto"), row)}, output_processor.logits_request()));
      tokens.insert(tokens.end(), next.begin(), next.end());
    }
    return {output_processor.drain().text, output_processor.finish(), output_processor.tokens(),
            output_processor.reasoning_tokens()};
  }

  // Random logits that favour the tokens that end a value, a tool call or a reply.
  LogitsAfter noise(uint64_t seed) const {
    return [this, seed](std::span<const Token> tokens) {
      std::vector<float> row = random_floats(own_.tokenizer().size(), 1000 * seed + tokens.size());
      for (const Token token : own_.tokenizer().encode("</parameter></function>\"}]</tool_call><|im_end|>"))
        row[token] += 2;
      return row;
    };
  }

  // Logits that spell out this text, one token per step, and then end the reply.
  LogitsAfter saying(const std::string& text) const {
    return
        [this, script = own_.tokenizer().encode(text + "<|im_end|>"), at = size_t{0}](std::span<const Token>) mutable {
          std::vector<float> row(own_.tokenizer().size());
          row[script[std::min(at++, script.size() - 1)]] = 9;
          return row;
        };
  }

  Loaded mame_{builtin("mame-Q1_0.gguf")};
  InputProcessor own_{mame_.model.file(), 1024};
  InputProcessor with_json_calls_{mame_.model.file(), 1024, kJsonTemplate};
  Chat hello_{{ChatMessage::from_text(Role::kUser, "Hi")}};
};

TEST_F(Replies, TheReferenceCanDriveAConversationWithMame) {
  const reference::Model reference(mame_.model.file(), 2);
  hello_.reasoning_effort = "none";
  const Result result = run(own_, {}, {.max_tokens = 3}, [&](std::span<const Token> tokens) {
    const reference::Vector row = reference.logits(tokens).back();
    return std::vector<float>(row.begin(), row.end());
  });
  EXPECT_THAT("Hello! I am Mame", testing::StartsWith(result.text.content));
  EXPECT_GE(result.text.content.size(), 3);
}

TEST_F(Replies, ReasoningEndsAtItsBudgetAndLeavesRoomForAnAnswer) {
  std::string endless;
  for (int i = 0; i < 900; ++i) endless += " and";
  const auto reasoning_tokens = [&](const ReplyOptions& options) {
    return run(own_, {}, options, saying(endless)).reasoning_tokens;
  };
  EXPECT_EQ(reasoning_tokens({.max_tokens = 256}), 128);
  EXPECT_EQ(reasoning_tokens({.max_tokens = 16}), 8);
  EXPECT_EQ(reasoning_tokens({.max_tokens = 800}), 600);
  EXPECT_EQ(reasoning_tokens({.max_tokens = 256, .reasoning_budget = 20}), 20);
  EXPECT_EQ(reasoning_tokens({.max_tokens = 256, .reasoning_budget = 200, .exact_budget = true}), 200);
  EXPECT_EQ(reasoning_tokens({.max_tokens = 256, .exact_budget = true}), 256);
}

TEST_F(Replies, ThinkingOffClosesTheReasoningThatATemplateAlwaysOpens) {
  const InputProcessor always_thinking(mame_.model.file(), 1024, "{{ messages[0].content }}<think>");
  EXPECT_EQ(run(always_thinking, {}, {}, saying("why</think>so")).text, (ReplyText{"why", "so"}));
  hello_.thinking = false;
  // The first step closes the reasoning instead of sampling, so the script's first token is dropped.
  const ReplyText text = run(always_thinking, {}, {.reasoning_budget = 50, .exact_budget = true}, saying("1so")).text;
  EXPECT_EQ(text, (ReplyText{"", "so"}));
}

TEST_F(Replies, AModelThatStopsWhileReasoningIsMadeToAnswer) {
  const Result result = run(own_, {}, {}, saying("why<|im_end|>so"));
  EXPECT_EQ(result.text, (ReplyText{"why", "so"}));
  EXPECT_EQ(result.finish, Finish::kStop);
}

TEST_F(Replies, AGrammarStartsAfterTheReasoningThatTheModelOpens) {
  const OutputRules rules{.grammar = R"(root ::= " yes")"};
  EXPECT_EQ(run(with_json_calls_, rules, {}, saying("<think>no</think>no")).text, (ReplyText{"no", " yes"}));
  EXPECT_EQ(run(with_json_calls_, rules, {}, saying("no")).text, (ReplyText{"", " yes"}));
}

TEST_F(Replies, RandomLogitsStillProduceARequiredToolCall) {
  OutputRules rules{.calls = OutputRules::Calls::kRequired, .only_tools = {"pick"}, .parallel_calls = false};
  rules.tools = {{"other"},
                 {"pick", Json::parse(R"({"type": "object", "required": ["n", "unit", "tags", "note"], "properties": {
      "n": {"type": "integer", "minimum": 1, "maximum": 9}, "unit": {"type": "string", "enum": ["7", "c"]},
      "tags": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}, "note": {"type": "string", "pattern": "^[0-9]{3}$"}}})")}};
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const Result result = run(seed % 2 == 0 ? own_ : with_json_calls_, rules, {.reasoning_budget = 5}, noise(seed));
    ASSERT_EQ(result.text.calls.size(), 1) << "seed " << seed << ": " << result.text.content;
    EXPECT_EQ(result.finish, Finish::kToolCalls);
    EXPECT_EQ(result.text.calls[0].name, "pick");
    EXPECT_THAT(
        result.text.calls[0].arguments,
        testing::MatchesRegex(R"x(\{"n":[1-9],"unit":"(7|c)","tags":\[((true|false),?){0,2}\],"note":"[0-9]{3}"\})x"));
  }
}

TEST_F(Replies, AnOptionalToolCallCanNameOnlyAnOfferedTool) {
  OutputRules rules;
  rules.tools = {{"get_time"}};
  hello_.reasoning_effort = "none";
  const std::string call = "<tool_call>\n<function=get_time>\n<parameter=-x>\n1</parameter></function>\n</tool_call>";
  EXPECT_EQ(run(own_, rules, {}, saying(call)).text.calls, (std::vector<ToolCall>{{"get_time", R"({"-x":1})"}}));
  const std::string unknown = "<tool_call>\n<function=cat>\n</function>\n</tool_call>";
  for (const ToolCall& made : run(own_, rules, {.max_tokens = 40}, saying(unknown)).text.calls)
    EXPECT_EQ(made.name, "get_time");
  rules.calls = OutputRules::Calls::kNone;
  const ReplyText refused = run(own_, rules, {}, saying(call)).text;
  EXPECT_THAT(refused.content, testing::Not(HasSubstr("<tool_call>")));
  EXPECT_THAT(refused.calls, testing::IsEmpty());
}

TEST_F(Replies, AStrictSchemaIsRefusedIfItCannotBeEnforced) {
  OutputRules rules{.strict_schema = true};
  rules.schema = Json::parse(R"({"properties": {"not": {"type": "array", "uniqueItems": true}}})");
  EXPECT_THAT(error_of([&] { own_.process_chat(hello_, rules, {}); }), HasSubstr("uses uniqueItems"));
}

}  // namespace
}  // namespace shohin::test
