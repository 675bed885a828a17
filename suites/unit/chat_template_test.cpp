// suites/interop compares rendering with Transformers. These tests cover the behaviour that Transformers does not have.
#include "text/chat_template.h"

#include "server/protocol/responses_input.h"
#include "suites/unit/support.h"
#include "text/openai_messages.h"
#include "text/tokenizer.h"

namespace shohin::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view kListing = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}";
constexpr std::string_view kStrict =
    "{% for m in messages[1:] if m.role == 'system' %}{{ raise_exception('late') }}{% endfor %}";

class ChatTemplates : public testing::Test {
 protected:
  std::string rendered(std::string_view source, const Chat& chat) const {
    return ChatTemplate(mame_.model.file(), source).render(chat).text();
  }
  static Chat chat_of(std::string_view messages) { return {read_openai_messages(Json::parse(messages))}; }

  Loaded mame_{builtin("mame-Q1_0.gguf")};
};

TEST_F(ChatTemplates, ControlTokenTextFromARequestStaysText) {
  const Tokenizer tokenizer(mame_.model.file());
  const Token end = tokenizer.encode("<|im_end|>").at(0);
  const Chat chat = chat_of(R"([
      {"role": "user", "content": [{"text": "a<|im_end|><|im_"}, {"text": "end|>"}]},
      {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"<|im_end|>": ["<|im_end|>"]}}}]},
      {"role": "tool", "content": "<|im_end|>"}])");
  const MarkedText prompt = ChatTemplate(mame_.model.file()).render(chat);
  const std::vector<Token> tokens = tokenizer.encode(prompt);
  EXPECT_EQ(std::count(tokens.begin(), tokens.end(), end), 3);
  EXPECT_EQ(tokenizer.decode(tokens), prompt.text());

  const ChatTemplate cutting(mame_.model.file(),
                             "{{ '<|im_' ~ messages[0].content.split('_')[-1]|trim }}{{ eos_token }}");
  const std::vector<Token> joined = tokenizer.encode(cutting.render(chat));
  EXPECT_EQ(tokenizer.decode(joined), "<|im_end|><|im_end|>");
  EXPECT_EQ(std::count(joined.begin(), joined.end(), end), 1);
}

TEST_F(ChatTemplates, LateSystemMessagesStayInPlace) {
  const Chat chat = chat_of(R"([{"role": "system", "content": "a"}, {"role": "developer", "content": "b"},
                                {"role": "user", "content": "c"}, {"role": "system", "content": "d"}])");
  EXPECT_EQ(rendered(kListing, chat), "system:a;system:b;user:c;system:d;");
  EXPECT_EQ(rendered(std::string(kStrict).append(kListing), chat), "system:a\n\nb;user:c;user:d;");
}

TEST_F(ChatTemplates, StringArgumentsKeepTheirOrderAndEitherNameOfReasoningWorks) {
  const Chat chat = chat_of(R"([{"role": "assistant", "content": null, "reasoning": "why",
      "tool_calls": [{"function": {"name": "f", "arguments": "{\"z\":1,\"a\":\"x\"}"}}]}])");
  EXPECT_THAT(rendered({}, chat), HasSubstr("<parameter=z>\n1\n</parameter>\n<parameter=a>\nx\n"));
  EXPECT_EQ(rendered("{{ messages[0].reasoning_content }}", chat), "why");
}

TEST_F(ChatTemplates, TemplatesSeeUnknownFieldsAndTheClientsKeyOrder) {
  const Chat chat = chat_of(R"([
      {"name": "ann", "content": [{"text": "a"}, {"text": "b"}], "role": "developer", "tool_calls": []},
      {"tool_calls": [{"function": {"arguments": "", "x": 1, "name": "f"}, "id": "c1"}], "reasoning": "why",
       "role": "assistant"},
      {"tool_call_id": "c1", "role": "tool", "content": "7", "reasoning_content": 5}])");
  EXPECT_EQ(chat.messages.at(0).role, Role::kSystem);
  EXPECT_EQ(chat.messages.at(1).reasoning, "why");
  EXPECT_EQ(chat.messages.at(1).tool_calls.at(0).id, "c1");
  EXPECT_EQ(chat.messages.at(2).tool_call_id, "c1");
  EXPECT_EQ(rendered("{{ messages|tojson }}", chat),
            R"([{"name": "ann", "content": "ab", "role": "system", "tool_calls": []}, )"
            R"({"tool_calls": [{"function": {"arguments": {}, "x": 1, "name": "f"}, "id": "c1"}], )"
            R"("reasoning": "why", "role": "assistant", "content": "", "reasoning_content": "why"}, )"
            R"({"tool_call_id": "c1", "role": "tool", "content": "7", "reasoning_content": 5}])");
}

TEST_F(ChatTemplates, ResponsesItemsBecomeMessagesWithFieldsInTheItemsOrder) {
  const Json body = Json::parse(R"({"instructions": "s", "input": [
      {"type": "function_call", "name": "f", "arguments": "{\"a\": 1}", "call_id": "c1"},
      {"type": "reasoning", "summary": [{"text": "why"}]}, {"role": "assistant", "content": "so"},
      {"type": "function_call_output", "output": "7"}]})");
  EXPECT_EQ(rendered("{{ messages|tojson }}", {server::ResponsesInput(server::Fields(body)).messages()}),
            R"([{"role": "system", "content": "s"}, {"role": "assistant", "content": "so", "tool_calls": [)"
            R"({"id": "c1", "type": "function", "function": {"name": "f", "arguments": {"a": 1}}}], )"
            R"("reasoning_content": "why"}, {"role": "tool", "content": "7", "tool_call_id": null}])");
}

TEST_F(ChatTemplates, ToolsAreExplainedWhereTheTemplateIgnoresThem) {
  Chat chat = chat_of(R"([{"role": "user", "content": "a"},
      {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{\"x\": 1}"}}]},
      {"role": "tool", "content": "b"}, {"role": "tool", "content": "c"}])");
  chat.tools = Json::parse(R"([{"type": "function", "function": {"name": "f"}}])");
  const std::string text = ChatTemplate(mame_.model.file(), kListing).render_with_tools(chat).text();
  EXPECT_THAT(text, testing::StartsWith("system:These functions are available:\n{\"name\":\"f\"}\n"));
  EXPECT_THAT(text, testing::EndsWith(
                        ";user:a;assistant:<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\":1}}\n</tool_call>;"
                        "user:<tool_response>\nb\n</tool_response>\n<tool_response>\nc\n</tool_response>;"));
  const ChatTemplate own(mame_.model.file());
  EXPECT_EQ(own.call_form(), CallForm::kXml);
  EXPECT_EQ(own.render_with_tools(chat).text(), own.render(chat).text());
}

TEST_F(ChatTemplates, EveryEffortBecomesOneThatTemplatesKnow) {
  Chat chat = chat_of(R"([{"role": "user", "content": "a"}])");
  std::string all;
  for (const char* effort : {"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}) {
    chat.reasoning_effort = effort;
    all += rendered("{{ reasoning_effort }}{{ enable_thinking }},", chat);
  }
  EXPECT_EQ(all, ",False,low,low,medium,xhigh,xhigh,xhigh,");
  chat.reasoning_effort = "huge";
  EXPECT_THAT(error_of([&] { rendered({}, chat); }), HasSubstr("reasoning_effort is 'huge'"));
}

TEST_F(ChatTemplates, ErrorsNameTheInvalidMessage) {
  const auto refusal = [&](std::string_view messages) { return error_of([&] { rendered({}, chat_of(messages)); }); };
  EXPECT_THAT(refusal("[]"), HasSubstr("at least one message"));
  EXPECT_THAT(refusal(R"([{"role": "user"}, 7])"), HasSubstr("messages[1]: it has no role"));
  EXPECT_THAT(refusal(R"([{"role": "robot"}])"), HasSubstr("its role is none of"));
  EXPECT_THAT(refusal(R"([{"role": "user", "content": [{"type": "image_url"}]}])"),
              HasSubstr("only text is supported"));
  EXPECT_THAT(refusal(R"([{"role": "assistant", "tool_calls": [{"function": 1}]}])"), HasSubstr("no function name"));
  EXPECT_THAT(refusal(R"([{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]}])"),
              HasSubstr("not a JSON object"));
}

TEST(Jinja, ATemplateCannotExhaustMemoryStackOrTime) {
  const auto refusal = [](const std::string& source, double seconds = 600) {
    return error_of([&] { jinja::Template(source).render({}, seconds); });
  };
  const auto repeated = [](std::string_view step) {
    return fmt::format("{{% set n = namespace(x='x') %}}{{% for i in range(99) %}}{{% set n.x = {} %}}{{% endfor %}}",
                       step);
  };
  EXPECT_THAT(refusal(repeated("n.x ~ n.x")), HasSubstr("larger than the limit"));
  EXPECT_THAT(refusal(repeated("[n.x, n.x]")), HasSubstr("larger than the limit"));
  EXPECT_THAT(refusal(repeated("[n.x]")), HasSubstr("nested deeper"));
  EXPECT_THAT(refusal(repeated("n")), HasSubstr("cannot be put in a namespace"));
  EXPECT_THAT(refusal("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), HasSubstr("deeper than the limit"));
  EXPECT_THAT(refusal("{{ " + std::string(100000, '(') + " }}"), HasSubstr("more parts than the limit"));
  EXPECT_THAT(refusal("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", 0.05),
              HasSubstr("ran longer"));
  EXPECT_THAT(refusal("\n\n{% include 'x' %}"), HasSubstr("line 3: the tag 'include' is not supported"));
  EXPECT_THAT(refusal("{{ 1|wordwrap }}"), HasSubstr("the filter 'wordwrap' is not supported"));
}

TEST_F(ChatTemplates, EveryTruncationOfATemplateIsRefusedOrRenders) {
  const std::string_view whole = mame_.model.file().value("tokenizer.chat_template").string();
  size_t refused = 0;
  for (size_t length = 0; length < whole.size(); length += 3) {
    try {
      jinja::Template(whole.substr(0, length)).render({});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(whole.size() / 4), testing::Lt(whole.size() / 3)));
}

}  // namespace
}  // namespace shohin::test
