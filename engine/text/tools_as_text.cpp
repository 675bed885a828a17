#include "text/tools_as_text.h"

#include <fmt/format.h>

#include <utility>

#include "text/tool_call.h"

namespace shohin {
namespace {

std::string spelled_call(std::string_view name, std::string_view arguments) {
  return fmt::format("{}\n{{\"name\": {}, \"arguments\": {}}}\n{}", kCallOpen, name, arguments, kCallClose);
}

void add_line(ChatMessage& message, std::string_view line) {
  if (!message.content.empty()) message.append_text("\n");
  message.append_text(line);
}

void add_tool_result(ChatMessage& message, const ChatMessage& result) {
  add_line(message, "<tool_response>\n");
  message.content.insert(message.content.end(), result.content.begin(), result.content.end());
  message.append_text("\n</tool_response>");
}

}  // namespace

std::vector<ChatMessage> with_tools_as_text(std::vector<ChatMessage> messages, const Json& tools) {
  std::vector<ChatMessage> plain;
  bool after_result = false;
  for (ChatMessage& message : messages) {
    const std::vector<MessageToolCall> calls = std::exchange(message.tool_calls, {});
    message.passthrough.erase("tool_calls");
    const bool is_result = message.role == Role::kTool;
    if (is_result) {
      // Consecutive results share one user message.
      if (!after_result) plain.push_back({.role = Role::kUser});
      add_tool_result(plain.back(), message);
    } else {
      plain.push_back(std::move(message));
    }
    after_result = is_result;
    for (const MessageToolCall& call : calls) {
      add_line(plain.back(), spelled_call(to_text(Json(call.name)), to_text(call.arguments)));
    }
  }
  if (tools.empty()) return plain;
  if (plain.front().role != Role::kSystem) plain.insert(plain.begin(), ChatMessage{.role = Role::kSystem});
  add_line(plain.front(), "These functions are available:");
  for (const Json& tool : tools) add_line(plain.front(), to_text(member(tool, "function")));
  add_line(plain.front(), "To use one, write this and wait for its result:");
  add_line(plain.front(), spelled_call("\"NAME\"", "{\"KEY\": VALUE}"));
  return plain;
}

}  // namespace shohin
