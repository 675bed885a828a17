#include "text/reply_parser.h"

#include <random>

#include "suites/unit/support.h"
#include "text/pre_tokenizer.h"

namespace shohin {

std::ostream& operator<<(std::ostream& out, const ReplyText& text) {
  out << "reasoning [" << text.reasoning << "] content [" << text.content << "]";
  for (const ToolCall& call : text.calls) out << " " << call.name << call.arguments;
  return out;
}

namespace test {
namespace {

using Start = ReplyParser::Start;

const std::vector<Tool> kTools = {
    {"f", Json::parse(R"({"$defs": {"count": {"type": "integer"}, "loop": {"$ref": "#/$defs/loop"}},
    "properties": {"text": {"type": "string"}, "count": {"$ref": "#/$defs/count"}, "flag": {"type": "boolean"},
    "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "list": {"type": ["array", "null"]},
    "unit": {"enum": ["1", "c"]}, "loop": {"$ref": "#/$defs/loop"}}})")}};

ReplyText parse_pieces(std::span<const std::string_view> pieces, Start start, const std::vector<std::string>& stops) {
  ReplyParser parser(start, kTools, stops);
  ReplyText text;
  for (const std::string_view piece : pieces) {
    parser.feed(piece, text);
    EXPECT_EQ(find_invalid_utf8(text.reasoning + " " + text.content), std::string::npos);
  }
  parser.finish(text);
  return text;
}

// Parses the whole text, and checks that every split into two pieces, and into single bytes, gives the same result.
ReplyText parsed(std::string_view text, Start start = Start::kAnswer, const std::vector<std::string>& stops = {}) {
  const ReplyText whole = parse_pieces({&text, 1}, start, stops);
  std::vector<std::string_view> bytes;
  for (size_t cut = 0; cut < text.size(); ++cut) {
    EXPECT_EQ(parse_pieces(std::array{text.substr(0, cut), text.substr(cut)}, start, stops), whole)
        << text << " at " << cut;
    bytes.push_back(text.substr(cut, 1));
  }
  EXPECT_EQ(parse_pieces(bytes, start, stops), whole) << text;
  return whole;
}

std::string xml(std::string_view key, std::string_view value) {
  return fmt::format("<tool_call>\n<function=f>\n<parameter={}>\n{}\n</parameter>\n</function>\n</tool_call>", key,
                     value);
}

TEST(ReplyParser, SeparatesReasoningFromContent) {
  EXPECT_EQ(parsed("a\n\nb\n</think>\n\n\n c ", Start::kReasoning), (ReplyText{"a\n\nb", "\n c "}));
  EXPECT_EQ(parsed("<think>\na\n</think>b", Start::kEither), (ReplyText{"a", "b"}));
  EXPECT_EQ(parsed("<thin ice", Start::kEither), (ReplyText{"", "<thin ice"}));
  EXPECT_EQ(parsed("cut </thi", Start::kReasoning), (ReplyText{"cut </thi"}));
  EXPECT_EQ(parsed(xml("text", "prose") + "</think>b", Start::kReasoning), (ReplyText{xml("text", "prose"), "b"}));
}

TEST(ReplyParser, TypesXmlValuesByTheSchema) {
  const std::vector<std::array<std::string, 3>> cases = {{"text", "5", R"("5")"},
                                                         {"text", "true", R"("true")"},
                                                         {"text", " a\n\n\"b\" \n", R"(" a\n\n\"b\" \n")"},
                                                         {"text", "", R"("")"},
                                                         {"count", " 5", "5"},
                                                         {"count", "five", R"("five")"},
                                                         {"flag", "True", "true"},
                                                         {"maybe", "None", "null"},
                                                         {"maybe", "007", R"("007")"},
                                                         {"maybe", "7", R"("7")"},
                                                         {"list", "[1, 2.0]", "[1,2.0]"},
                                                         {"unit", " 1", R"("1")"},
                                                         {"unknown", "{\"a\": 1}", R"({"a":1})"},
                                                         {"loop", "x", R"("x")"},
                                                         {"text", "</tool_call>", R"("</tool_call>")"}};
  for (const auto& [key, value, json] : cases) {
    EXPECT_EQ(parsed(xml(key, value)), (ReplyText{.calls = {{"f", fmt::format("{{\"{}\":{}}}", key, json)}}}));
  }
}

TEST(ReplyParser, ReadsSeveralCallsOfEitherForm) {
  const std::string tight = "<tool_call><function=f><parameter=count>1</parameter></function></tool_call>";
  const std::string json = R"(<tool_call>
{"arguments": {"z": "\"</tool_call>", "a": 2}, "name": "g"}</tool_call>)";
  EXPECT_EQ(
      parsed("I will.\n\n" + tight + json + "\n<tool_call>\n<function=h>\n</function>\n</tool_call>\n"),
      (ReplyText{"", "I will.", {{"f", R"({"count":1})"}, {"g", R"({"z":"\"</tool_call>","a":2})"}, {"h", "{}"}}}));
}

TEST(ReplyParser, AnUnfinishedCallIsDroppedAndAMalformedOneIsText) {
  const std::string call = xml("count", "1");
  for (size_t kept = kCallOpen.size(); kept < call.size(); ++kept) {
    EXPECT_EQ(parsed("a\n" + call.substr(0, kept)), (ReplyText{"", "a"}));
  }
  EXPECT_EQ(parsed("<tool_call>no</tool_call>"), (ReplyText{"", "<tool_call>no</tool_call>"}));
}

TEST(ReplyParser, StopStringsApplyOnlyToTheContent) {
  EXPECT_EQ(parsed("END</think>a ENDEND b", Start::kReasoning, {"END"}), (ReplyText{"END", "a "}));
  EXPECT_EQ(parsed("xabc", Start::kAnswer, {"abc", "b", ""}).content, "xa");
  EXPECT_EQ(parsed("a EN", Start::kAnswer, {"END"}).content, "a EN");
  EXPECT_EQ(parsed(xml("text", "END"), Start::kAnswer, {"END"}).calls.size(), 1);
  EXPECT_EQ(parsed("END" + xml("text", "a"), Start::kAnswer, {"END"}), ReplyText{});
}

TEST(ReplyParser, GivesOnlyWholeCharacters) {
  EXPECT_EQ(parsed("é🌳").content, "é🌳");
  EXPECT_EQ(parsed("\x80g\xf0\x9fh\xed\xa0\x80i\xc3").content, "\uFFFDg\uFFFDh\uFFFDi\uFFFD");
}

TEST(ReplyParser, RandomMarkupParsesTheSameHoweverItIsSplit) {
  const std::array<std::string_view, 18> parts = {"<think>",
                                                  "</think>",
                                                  "<tool_call>",
                                                  "</tool_call>",
                                                  "<function=f>",
                                                  "</function>",
                                                  "<parameter=text>",
                                                  "</parameter>",
                                                  "\n",
                                                  " ",
                                                  "<",
                                                  "\"",
                                                  "a",
                                                  "ab",
                                                  "\xc3",
                                                  "\xa9",
                                                  "<tool_call>{\"name\": \"f\"}</tool_call>",
                                                  "</tool_"};
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    std::string text;
    for (int i = 0; i < 10; ++i) text += parts[random() % parts.size()];
    parsed(text, static_cast<Start>(round % 3),
           round % 2 == 0 ? std::vector<std::string>{"aa", " <"} : std::vector<std::string>{});
  }
}

}  // namespace
}  // namespace test
}  // namespace shohin
