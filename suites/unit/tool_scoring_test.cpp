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

TEST(ToolSuites, AFolderInBfclsFormatIsRead) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "possible_answer");
  const auto write = [&](const std::string& name, const std::string& line) {
    FileHandle(folder / name, FileHandle::Mode::kReplace).write(bytes_of(line));
  };
  const std::string question =
      R"("question": [[{"role": "user", "content": "Water the pine."}]], "function": [{"name": "garden.water",)"
      R"( "parameters": {"type": "dict", "required": ["litres"], "properties": {"note": {"type": "any"},)"
      R"( "litres": {"type": "float"}, "pot": {"type": "tuple", "items": {"type": "float"}}}}}]})";
  write("own_simple.json", R"({"id": "simple_0", )" + question);
  write("own_irrelevance.json", R"({"id": "irrelevance_0", )" + question);
  write("possible_answer/own_simple.json",
        R"({"id": "simple_0", "ground_truth": [{"garden.water": {"litres": [0.5], "pot": [[1.0, 2.0], ""]}}]})");
  const tools::Suite suite = tools::load_suite(folder / "");
  ASSERT_EQ(suite.cases.size(), 2);
  EXPECT_THAT(cases_that_their_own_answer_fails(suite), testing::IsEmpty());
  EXPECT_TRUE(suite.cases[0].steps.at(0).calls.empty());
  EXPECT_TRUE(suite.cases[1].steps.at(0).calls.at(0).contains("garden_water"));
  EXPECT_EQ(suite.cases[1].tools.at(0).at("function"), Json::parse(R"({"name": "garden_water", "parameters": {
      "type": "object", "required": ["litres"], "properties": {"note": {"type": "string"},
      "litres": {"type": "number"}, "pot": {"type": "array", "items": {"type": "number"}}}}})"));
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
