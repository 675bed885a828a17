// Regression tests for inputs that the fuzzers in suites/fuzz found. The large inputs guard against excessive time and
// memory.
#include <fstream>

#include "harness/checkpoint/manifest.h"
#include "harness/lab/suite_file.h"
#include "harness/subject/answer.h"
#include "results/compare/figure.h"
#include "results/import/import.h"
#include "server/protocol/responses_input.h"
#include "suites/unit/support.h"
#include "text/jinja/template.h"
#include "text/reply_parser.h"

namespace shohin::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string times(size_t count, std::string_view text) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

// Returns a template that sets n.x to a string of 2^doublings letters.
std::string long_text(int doublings) {
  return "{% set n = namespace(x='a') %}" + times(static_cast<size_t>(doublings), "{% set n.x = n.x ~ n.x %}");
}

std::string rendering_of(const std::string& source, double seconds = 600) {
  return jinja::Template(source).render({}, seconds).text();
}

TEST(TemplateFindings, TheTimeLimitHoldsWithinAnExpression) {
  std::string calls = "{% macro f0() %}{% endmacro %}";
  for (int i = 1; i < 15; ++i) {
    calls += fmt::format("{{% macro f{}(a=[{}]) %}}{{% endmacro %}}", i, times(10, fmt::format("f{}(),", i - 1)));
  }
  EXPECT_THAT(error_of([&] { rendering_of(calls + "{{ f14() }}", 0.05); }), HasSubstr("ran longer"));
}

TEST(TemplateFindings, TheMemoryLimitCoversAllLiveValues) {
  const std::string copies = long_text(24) + "{% set all = [" + times(30, "n.x ~ 'b',") + "] %}";
  EXPECT_THAT(error_of([&] { rendering_of(copies); }), HasSubstr("together take more than the limit"));
  // What has been freed does not count.
  EXPECT_EQ(rendering_of(long_text(24) + times(20, "{% set y = n.x ~ 'b' %}") + "{{ y.endswith('ab') }}"), "True");
}

TEST(TemplateFindings, AnUndefinedValueTruncatesALongName) {
  EXPECT_EQ(error_of([] { rendering_of(long_text(20) + "{{ n[n.x].y }}"); }),
            "'" + std::string(80, 'a') + "' is undefined, and cannot be subscripted");
}

TEST(TemplateFindings, SubstringSearchHandlesLongStrings) {
  const std::string texts = long_text(22) + "{% set part = n.x ~ 'b' %}{% set whole = n.x ~ part ~ 'c' %}";
  EXPECT_EQ(rendering_of(texts + "{{ part in whole }} {{ part ~ 'b' in whole }} {{ whole.split(part)[1] }}"),
            "True False c");
  EXPECT_THAT(error_of([&] { rendering_of(texts + "{{ whole.strip(part) }}"); }),
              HasSubstr("the characters to strip have more than the limit of 1024"));
}

ReplyText reply_of(const std::string& text) {
  const std::array<Tool, 1> tools = {{{"f"}}};
  ReplyParser parser(ReplyParser::Start::kAnswer, tools, {});
  ReplyText reply;
  parser.feed(text, reply);
  parser.finish(reply);
  return reply;
}

TEST(ReplyFindings, ACallWithoutANameIsText) {
  const std::string text = R"(<tool_call>{"name": "", "arguments": {}}</tool_call>)";
  EXPECT_EQ(reply_of(text).content, text);
  EXPECT_THAT(reply_of(text).calls, testing::IsEmpty());
}

TEST(JsonFindings, AZeroByteDoesNotEndTheText) {
  EXPECT_THAT(error_of([] { parse_json("{}\0 rest"s); }), HasSubstr("not valid JSON: byte 3 is zero"));
  EXPECT_EQ(
      reply_of("<tool_call><function=f><parameter=a>5\0x</parameter></function></tool_call>"s).calls.at(0).arguments,
      R"({"a":"5\u0000x"})");
}

TEST(RequestFindings, TheLargestIntegerIsAWholeNumber) {
  const Json body = Json::parse(R"({"fits": 9223372036854775807, "past": 9223372036854775808, "real": 1e19})");
  EXPECT_EQ(server::Fields(body).integer("fits", -1), INT64_MAX);
  for (const char* name : {"past", "real"}) {
    EXPECT_THAT(error_of([&] { server::Fields(body).integer(name, -1); }), HasSubstr("must be a whole number"));
  }
}

TEST(RequestFindings, OversizedNamespacesAreRefusedBeforeTheyAreExpanded) {
  const auto refusal = [](const std::string& name, size_t spaces) {
    const Json space = {
        {"type", "namespace"}, {"name", name}, {"tools", Json(300, {{"type", "custom"}, {"name", "f"}})}};
    const Json body = {{"input", "a"}, {"tools", Json(spaces, space)}};
    return error_of([&] { server::ResponsesInput{server::Fields(body)}; });
  };
  EXPECT_EQ(refusal(std::string(129, 'a'), 1), "tools[0].name has more than the limit of 128 bytes");
  EXPECT_EQ(refusal("a", 2), "tools[1].tools brings the tools past the limit of 512");
}

TEST(AnswerFindings, AnErrorIsAlwaysValidUtf8) {
  const auto error_for = [](const std::string& body) {
    AnswerReader reader(true);
    reader.feed(body, 0);
    return std::move(reader).finish(502, 0).error;
  };
  EXPECT_EQ(error_for("a\x8bz\xc3"), "HTTP 502: a\uFFFDz\uFFFD");
  EXPECT_EQ(error_for("a" + times(100, "盆")), "HTTP 502: a" + times(99, "盆"));
}

TEST(LabFindings, NamesKeepWholeCharactersAndArgumentsRefuseZeroBytes) {
  const TemporaryFolder folder;
  const auto suite_of = [&](const std::string& text) {
    std::ofstream(folder / "suite.json") << text;
    return lab::read_suite_file(folder / "suite.json");
  };
  EXPECT_EQ(suite_of(R"({"models": "m", "name": ")" + times(70, "盆") + "\"}").name, times(66, "盆"));
  for (const char* text :
       {R"({"models": "m\u0000n"})", R"({"servers": [{"url": "u", "runtime": "r", "stop": "m\u0000n"}]})"}) {
    EXPECT_THAT(error_of([&] { suite_of(text); }), HasSubstr(R"("m\u0000n" has a zero character)"));
  }
}

TEST(ManifestFindings, ALongHeadingIsReadOnce) {
  const std::string text = "sha256,file," + std::string(200'000, 'x') + "\n" + times(3000, ",a,b\n");
  EXPECT_EQ(checkpoint::parse_manifest(text, "m").size(), 3000);
}

TEST(ModelFindings, FloatKeysMustBeWithinTheRangeOfAFloat) {
  gguf::Header header = blueprint("tiny-qwen3").header;
  header.tensors.clear();
  header.values["qwen3.rope.scaling.factor"] = 1e-40F;
  const FileBytes bytes = header.serialize();
  EXPECT_THAT(error_of([&] { read_config(gguf::File("test.gguf", bytes)); }),
              testing::AllOf(HasSubstr("qwen3.rope.scaling.factor is "), HasSubstr("within the range of a float")));
}

const std::string kClaimHeader = "model;metric;value;date\n";
const std::string kBenchObject = R"({"avg_ts": 1, "n_gen": 1, )";

std::string import_refusal(const std::string& text) {
  return error_of([&] { results::import_runs(text, {}); });
}

TEST(ImportFindings, ErrorsNameTheInvalidMeasurement) {
  EXPECT_THAT(import_refusal(kClaimHeader + "m;ttft;1e308 s"),
              HasSubstr("line 2: the value is 1e+308, which is outside"));
  EXPECT_THAT(import_refusal(kClaimHeader + "m;tg1;1.2.3"), HasSubstr("'1.2.3', which is not a number"));
  EXPECT_THAT(import_refusal(kClaimHeader + "m;±;1 s"), HasSubstr("the metric is '±'"));
  EXPECT_THAT(import_refusal(kBenchObject + R"("samples_ts": [1e308, 1e308]})"), HasSubstr("the speed is 1e+308"));
  EXPECT_THAT(import_refusal(kBenchObject + R"("samples_ts": [1, null, 3]})"), HasSubstr("not a number"));
  EXPECT_THAT(import_refusal(R"({"output_throughput": 1, "completed": 1e-320})"), HasSubstr("the completed is 1e-320"));
  EXPECT_EQ(results::import_runs(kClaimHeader + "m;tg1;1.234.567,5", {}).at(0).checks.at(0).samples.at(0).value,
            1234567.5);
}

TEST(ImportFindings, ATimeOfZeroGivesNoSpeed) {
  const auto runs = results::import_runs(R"({"output_throughput": 1, "completed": 1, "total_input_tokens": 1,
      "total_output_tokens": 1, "median_ttft_ms": 5, "median_tpot_ms": 0})",
                                         {});
  EXPECT_THAT(figures_of(runs.at(0)), testing::ElementsAre(testing::Field(&results::Figure::metric, "ttft")));
}

TEST(ImportFindings, OnlyValidDatesAreAccepted) {
  EXPECT_THAT(import_refusal(kClaimHeader + "m;tg1;1;2026-02-29"), HasSubstr("'2026-02-29' is not a date"));
  const std::string rows = times(500, "m;tg1;1;3/4/2028\n") + "m;tg1;1;29/2/2028";
  const auto runs = results::import_runs(kClaimHeader + rows, {});
  EXPECT_EQ(runs.front().known("source.date"), "2028-04-03");
  EXPECT_EQ(runs.back().known("source.date"), "2028-02-29");
}

TEST(ImportFindings, SizeLimitsApplyWhileReading) {
  EXPECT_THAT(import_refusal(kClaimHeader + std::string(20000, ';')), HasSubstr("the limit of 16384 cells"));
  EXPECT_THAT(import_refusal(kClaimHeader + "m;" + std::string(30000, ' ') + "a" + std::string(30000, '"')),
              HasSubstr("a cell has more than the limit"));
  EXPECT_THAT(import_refusal(times(100'001, "{}")), HasSubstr("the limit of 100000 rows"));
  EXPECT_THAT(import_refusal(kBenchObject + R"("n_prompt": ")" + std::string(99, '1') + "\"}"),
              HasSubstr("the test's name has more than the limit"));
  const auto runs = results::import_runs("Device 0: " + std::string(9999, 'a') + "\n|test|t/s|\n|tg1|1|", {});
  EXPECT_EQ(runs.at(0).known("gpu.name"), "");
}

}  // namespace
}  // namespace shohin::test
