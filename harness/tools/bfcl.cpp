// Reads the files of the Berkeley Function Calling Leaderboard as they are published.
#include <algorithm>
#include <map>
#include <set>

#include "harness/checkpoint/digest.h"
#include "harness/tools/suite.h"
#include "platform/fail.h"
#include "platform/files.h"
#include "platform/strings.h"

namespace shohin::tools {
namespace {

namespace fs = std::filesystem;

std::string with_underscores(std::string name) {
  std::ranges::replace(name, '.', '_');
  return name;
}

void use_json_schema_types(Json& schema) {
  static const std::map<std::string, const char*> kTypes = {
      {"dict", "object"}, {"float", "number"}, {"tuple", "array"}, {"any", "string"}};
  if (!schema.is_object()) return;
  if (const auto type = kTypes.find(text_member(schema, "type")); type != kTypes.end()) schema["type"] = type->second;
  if (schema.contains("items")) use_json_schema_types(schema["items"]);
  if (!schema.contains("properties")) return;
  for (Json& property : schema["properties"]) use_json_schema_types(property);
}

// The files end in .json, but hold one JSON object per line.
void for_each_line(const fs::path& path, std::string& all_text, const std::function<void(const Json&)>& take) {
  const std::string text = read_file(path, Suite::kMaxFileBytes);
  all_text += text;
  size_t number = 0;
  for (const std::string_view line : split(without_byte_order_mark(text), "\r\n")) {
    ++number;
    try {
      take(parse_json(line));
    } catch (const std::exception& error) {
      fail("{}, entry {}: {}", path.string(), number, error.what());
    }
  }
}

Json expected_calls(const Json& truth) {
  Json calls = Json::array();
  for (const Json& call : truth) {
    if (!call.is_object() || call.size() != 1 || !call.front().is_object())
      fail("ground_truth is not a list of calls; multi-turn categories are not supported");
    calls.push_back({{with_underscores(call.begin().key()), call.front()}});
  }
  return calls;
}

Case case_of(const Json& question) {
  const Json& turns = member(question, "question");
  if (!turns.is_array() || turns.size() != 1 || !turns[0].is_array() || !member(question, "function").is_array() ||
      text_member(question, "id").empty()) {
    fail("expected an id, a question of one turn and a list of functions");
  }
  Case made;
  made.id = question["id"];
  made.messages = turns[0];
  made.steps.resize(1);
  for (Json function : question["function"]) {
    function["name"] = with_underscores(text_member(function, "name"));
    use_json_schema_types(function["parameters"]);
    made.tools.push_back({{"type", "function"}, {"function", std::move(function)}});
  }
  return made;
}

fs::path answers_to(const fs::path& questions) {
  return questions.parent_path() / "possible_answer" / questions.filename();
}

void add_file(Suite& suite, const fs::path& path, std::string& all_text) {
  const std::string name = path.filename();
  for (const char* other : {"java", "multi_turn", "live_relevance", "memory", "web_search"}) {
    if (name.find(other) != std::string::npos)
      fail("{} is of a category with other rules; simple, multiple, parallel and irrelevance in Python are supported",
           name);
  }
  const bool needs_answers = name.find("irrelevance") == std::string::npos;
  const fs::path answers_path = answers_to(path);
  std::map<std::string, Json> answers;
  if (needs_answers) {
    for_each_line(answers_path, all_text, [&](const Json& answer) {
      answers[text_member(answer, "id")] = expected_calls(member(answer, "ground_truth"));
    });
  }
  for_each_line(path, all_text, [&](const Json& question) {
    Case& made = suite.cases.emplace_back(case_of(question));
    if (needs_answers && !answers.contains(made.id)) fail("{} has no answer in {}", made.id, answers_path.string());
    if (needs_answers) made.steps[0].calls = answers[made.id];
  });
}

void require_small_together(const std::string& name, const std::set<fs::path>& files) {
  size_t bytes = 0;
  for (const fs::path& file : files) {
    for (const fs::path& path : {file, answers_to(file)}) bytes += fs::is_regular_file(path) ? fs::file_size(path) : 0;
  }
  if (bytes > Suite::kMaxFolderBytes)
    fail("--suite {} has {} bytes in all; the limit is {}", name, bytes, Suite::kMaxFolderBytes);
}

}  // namespace

Suite load_bfcl(const std::string& path) {
  if (!fs::exists(path)) fail("--suite {} is not shohin, mame, or a file or folder of BFCL's", path);
  std::set<fs::path> files = {path};
  if (fs::is_directory(path)) {
    files.clear();
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (entry.path().extension() == ".json") files.insert(entry.path());
    }
  }
  require_small_together(path, files);
  Suite suite{fs::canonical(path).filename()};
  std::string all_text;
  for (const fs::path& file : files) add_file(suite, file, all_text);
  if (suite.cases.empty()) fail("{} holds no case", path);
  suite.sha256 = checkpoint::sha256(bytes_of(all_text));
  return suite;
}

}  // namespace shohin::tools
