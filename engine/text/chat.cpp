#include "text/chat.h"

#include <array>

namespace shohin {

std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 4> kNames = {"system", "user", "assistant", "tool"};
  return kNames.at(static_cast<size_t>(role));
}

Role role_named(std::string_view name) {
  if (name == "developer") return Role::kSystem;
  for (const Role role : {Role::kSystem, Role::kUser, Role::kAssistant, Role::kTool}) {
    if (name == name_of(role)) return role;
  }
  fail("its role is none of system, developer, user, assistant and tool");
}

Json parse_tool_arguments(const Json& given) {
  if (given.is_null() || (given.is_string() && given.get_ref<const std::string&>().empty())) return Json::object();
  Json arguments = given.is_string() ? try_parse_json(given.get_ref<const std::string&>()).value_or(Json()) : given;
  if (!arguments.is_object()) fail("a tool call's arguments are not a JSON object, or are too large or too deep");
  return arguments;
}

ChatMessage ChatMessage::from_text(Role role, std::string_view text) {
  ChatMessage message{.role = role};
  message.append_text(text);
  return message;
}

void ChatMessage::append_text(std::string_view text) {
  if (text.empty()) return;
  if (content.empty() || !std::holds_alternative<TextPart>(content.back())) content.emplace_back(TextPart());
  std::get<TextPart>(content.back()).text += text;
}

}  // namespace shohin
