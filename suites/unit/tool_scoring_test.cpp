#include "harness/tools/matching.h"
#include "harness/tools/suite.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

const Json kFanTools = Json::parse(R"([{"function": {"name": "fan", "parameters": {"required": ["rpm"], "properties": {
    "rpm": {"type": "integer"}, "zone": {"type": "string"}, "share": {"type": "number"}, "spare": {"type": "string"},
    "steps": {"type": "array", "items": {"type": "number"}}, "table": {"type": "array"}, "at": {"type": "object"}}}}}])");

bool accepted(const std::string& arguments) {
  const Json expected = Json::parse(R"([{"fan": {"rpm": [900], "zone": ["CPU's side", ""], "share": [5.0, ""],
      "steps": [[1.5, 2.0], ""], "table": ["", "my_table"], "at": ["", {"x": ["A b"], "y": [1, ""]}]}}])");
  return tools::match_calls({{"id", "fan", arguments}}, expected, kFanTools).complaint.empty();
}

TEST(BfclRules, AcceptWhatThePublishedRulesAccept) {
  for (const char* more : {"", R"(, "zone": "cpu\"s_SIDE.")", R"(, "share": 5)", R"(, "steps": [1.5, 2.0])",
                           R"(, "table": "my_table")", R"(, "at": {"x": "ab"})"}) {
    EXPECT_TRUE(accepted(std::string(R"({"rpm": 900)") + more + "}")) << more;
  }
  for (const char* more : {".0", "1", R"(, "zone": "gpu")", R"(, "share": "5")", R"(, "steps": [2.0, 1.5])",
                           R"(, "steps": [1.5, 2])", R"(, "table": "mytable")", R"(, "at": {"y": 1})",
                           R"(, "at": {"x": "ab", "z": 1})", R"(, "spare": "a")", R"(, "other": 1)"}) {
    EXPECT_FALSE(accepted(std::string(R"({"rpm": 900)") + more + "}")) << more;
  }
  EXPECT_FALSE(accepted("{}"));
}

TEST(BfclRules, ParallelCallsMayComeInAnyOrderButEachOnce) {
  const Json expected = Json::parse(R"([{"fan": {"rpm": [1]}}, {"fan": {"rpm": [2]}}])");
  const Answer::Call one{"a", "fan", R"({"rpm": 1})"};
  const Answer::Call two{"b", "fan", R"({"rpm": 2})"};
  EXPECT_THAT(tools::match_calls({two, one}, expected, kFanTools).expected, testing::ElementsAre(1, 0));
  EXPECT_THAT(tools::match_calls({one, one}, expected, kFanTools).complaint, testing::HasSubstr("rpm is 1"));
  EXPECT_NE(tools::match_calls({one}, expected, kFanTools).complaint, "");
}

// The first of each list of allowed values.
Json ideal_arguments(const Json& allowed) {
  if (!allowed.is_structured()) return allowed;
  Json made = allowed.is_array() ? Json::array() : Json::object();
  for (const auto& item : allowed.items()) {
    const Json& options = item.value();
    if (allowed.is_array()) {
      made.push_back(ideal_arguments(options));
    } else if (const auto first = std::find_if_not(options.begin(), options.end(), tools::means_left_out);
               first != options.end()) {
      made[item.key()] = ideal_arguments(*first);
    }
  }
  return made;
}

std::vector<std::string> cases_that_their_own_answer_fails(const tools::Suite& suite) {
  std::vector<std::string> failed;
  for (const tools::Case& each : suite.cases) {
    for (const tools::Step& step : each.steps) {
      std::vector<Answer::Call> calls;
      for (const Json& call : step.calls)
        calls.push_back({"", call.begin().key(), to_text(ideal_arguments(call.front()))});
      const std::string complaint = tools::match_calls(calls, step.calls, each.tools).complaint;
      if (!complaint.empty() || (!step.results.empty() && step.results.size() != calls.size()))
        failed.push_back(each.id + ": " + complaint);
    }
  }
  return failed;
}

TEST(ToolSuites, EveryCaseOfOursCanBePassed) {
  const tools::Suite suite = tools::load_suite("shohin");
  EXPECT_GE(suite.cases.size(), 60);
  EXPECT_THAT(cases_that_their_own_answer_fails(suite), testing::IsEmpty());
}

TEST(ToolSuites, BfclIsReadAsPublished) {
  const std::filesystem::path folder = source_path("../shared/data/bfcl");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "../shared/data/bfcl is absent";
  const tools::Suite suite = tools::load_suite(folder);
  EXPECT_GE(suite.cases.size(), 100);
  EXPECT_THAT(cases_that_their_own_answer_fails(suite), testing::IsEmpty());
  for (const tools::Case& each : suite.cases)
    EXPECT_THAT(to_text(each.tools), testing::Not(testing::ContainsRegex(R"x("type":"(dict|float|tuple|any)")x")));
}

}  // namespace
}  // namespace shohin::test
