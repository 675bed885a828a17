#include "text/tools_as_text.h"

#include <fmt/format.h>

#include "text/tool_call.h"

namespace shohin {
namespace {

std::string spelled_call(std::string_view name, std::string_view arguments) {
  return fmt::format("{}\n{{\"name\": {}, \"arguments\": {}}}\n{}", kCallOpen, name, arguments, kCallClose);
}

void add_line(Json& message, std::string_view line) {
  auto& content = message["content"].get_ref<std::string&>();
  content.append(content.empty() ? "" : "\n").append(line);
}

}  // namespace

Json with_tools_as_text(const Json& messages, const Json& tools) {
  Json plain = Json::array();
  bool after_result = false;
  for (const Json& message : messages) {
    const bool is_result = message["role"] == "tool";
    if (!is_result) plain.push_back(message);
    if (is_result && !after_result) plain.push_back({{"role", "user"}, {"content", ""}});
    if (is_result) {
      add_line(plain.back(),
               fmt::format("<tool_response>\n{}\n</tool_response>", message["content"].get<std::string>()));
    }
    after_result = is_result;
    for (const Json& call : member(message, "tool_calls")) {
      add_line(plain.back(), spelled_call(to_text(call["function"]["name"]), to_text(call["function"]["arguments"])));
    }
    plain.back().erase("tool_calls");
  }
  if (tools.empty()) return plain;
  if (plain.front()["role"] != "system") plain.insert(plain.begin(), Json{{"role", "system"}, {"content", ""}});
  add_line(plain.front(), "These functions are available:");
  for (const Json& tool : tools) add_line(plain.front(), to_text(member(tool, "function")));
  add_line(plain.front(), "To use one, write this and wait for its result:");
  add_line(plain.front(), spelled_call("\"NAME\"", "{\"KEY\": VALUE}"));
  return plain;
}

}  // namespace shohin
