#include "server/protocol/rule_fields.h"

#include <algorithm>

namespace shohin::server {
namespace {

// This allows more characters than OpenAI does, because agents put dots in names. None of them can break a call's
// markup.
bool is_tool_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) ||
           std::string_view("_-.:/").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= kMaxToolNameBytes && std::ranges::all_of(name, allowed);
}

bool has_tool(const OutputRules& rules, const std::string& name) {
  return std::ranges::find(rules.tools, name, &Tool::name) != rules.tools.end();
}

void read_tools(const Fields& request, OutputRules& rules) {
  for (const Fields& tool : request.objects("tools", OutputRules::kMaxTools)) {
    if (tool.text("type").value_or("function") != "function") tool.refuse("type", "must be function");
    const Fields function = tool.object("function");
    const std::string name = function.required_text("name");
    if (!is_tool_name(name))
      function.refuse("name", fmt::format("must be 1 to {} letters, digits and _-.:/", kMaxToolNameBytes));
    if (has_tool(rules, name)) function.refuse("name", "is already used by an earlier tool");
    rules.tools.push_back({name, function.object("parameters").json(), function.flag("strict").value_or(false)});
  }
}

void read_tool_choice(const Fields& request, OutputRules& rules) {
  const auto allow = [&](const Fields& tool) {
    const Fields function = tool.object("function");
    rules.only_tools.push_back(function.required_text("name"));
    if (!has_tool(rules, rules.only_tools.back())) function.refuse("name", "is not among the tools");
  };
  std::string mode = "required";
  if (!request.any("tool_choice").is_object()) {
    mode = request.text("tool_choice").value_or("auto");
  } else if (const Fields choice = request.object("tool_choice"); choice.text("type") == "allowed_tools") {
    const Fields allowed = choice.object("allowed_tools");
    for (const Fields& tool : allowed.objects("tools", OutputRules::kMaxTools)) allow(tool);
    mode = rules.only_tools.empty() ? "none" : allowed.text("mode").value_or("auto");
  } else {
    allow(choice);
    rules.parallel_calls = false;
  }
  if (mode != "auto" && mode != "none" && mode != "required") {
    request.refuse("tool_choice", "must be none, auto, required or a function");
  }
  if (mode == "required" && rules.tools.empty())
    request.refuse("tool_choice", "requires a call, and there are no tools");
  using Calls = OutputRules::Calls;
  rules.calls = mode == "auto" ? Calls::kAuto : mode == "none" ? Calls::kNone : Calls::kRequired;
}

}  // namespace

OutputRules read_content_rules(const Fields& request) {
  OutputRules rules;
  rules.grammar = request.text("grammar").value_or("");
  rules.schema = request.object("json_schema").json();
  const Fields format = request.object("response_format");
  const std::string type = format.text("type").value_or("text");
  if (type == "json_object" || type == "json_schema") {
    const Fields named = format.object("json_schema");
    // llama-server also accepts `schema` directly beside `type`.
    rules.schema = (named.json().is_null() ? format : named).object("schema").json();
    rules.strict_schema = named.flag("strict").value_or(false);
    if (rules.schema.is_null() && type == "json_schema") named.refuse("schema", "is missing");
    if (rules.schema.is_null()) rules.schema = {{"type", "object"}, {"additionalProperties", true}};
  } else if (type != "text") {
    format.refuse("type", "must be text, json_object or json_schema");
  }
  if (!rules.grammar.empty() && !rules.schema.is_null())
    request.refuse("grammar", "cannot be used beside a JSON schema");
  return rules;
}

OutputRules read_chat_rules(const Fields& request) {
  OutputRules rules = read_content_rules(request);
  rules.parallel_calls = request.flag("parallel_tool_calls").value_or(true);
  read_tools(request, rules);
  read_tool_choice(request, rules);
  return rules;
}

}  // namespace shohin::server
