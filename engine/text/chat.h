#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "platform/fail.h"
#include "text/json.h"

// A chat request, independent of the protocol that it came in. Each protocol parses its own format into these types,
// and ChatTemplate turns them into the template's variables.
namespace shohin {

enum class Role : uint8_t { kSystem, kUser, kAssistant, kTool };

std::string_view name_of(Role role);
// Reads OpenAI's "developer" as kSystem, and throws for an unknown name.
Role role_named(std::string_view name);

struct TextPart {
  std::string text;
};
// To support another kind of content, add an alternative here. The compiler then rejects each std::visit that lacks it.
using ContentPart = std::variant<TextPart>;

// A tool call that the assistant made earlier in the conversation.
struct MessageToolCall {
  std::string name;
  Json arguments = Json::object();
  std::optional<std::string> id;
  Json passthrough = {{"type", "function"}};  // See ChatMessage::passthrough.
};

// Accepts a JSON object, a string that contains one, or null or an empty string for no arguments. Throws otherwise.
Json parse_tool_arguments(const Json& given);

// A tool result is a message with the role kTool, whose content is the result.
struct ChatMessage {
  Role role = Role::kUser;
  std::vector<ContentPart> content;
  std::optional<std::string> reasoning;
  std::vector<MessageToolCall> tool_calls;
  std::optional<std::string> tool_call_id;  // In a tool result, the id of the call that it answers.
  // A template can read any field that the client sent, and `tojson` prints fields in the client's order. So this
  // object keeps the fields that have no member above, and a null placeholder at the position of each field that has.
  Json passthrough = {{"role", nullptr}, {"content", nullptr}};

  static ChatMessage from_text(Role role, std::string_view text);
  // Extends the last text part or starts one. Empty text adds no part, so `content` is empty if there is no content.
  void append_text(std::string_view text);
};

struct Chat {
  std::vector<ChatMessage> messages;
  // The tool definitions in OpenAI's format, or null. They stay JSON because templates print them verbatim.
  Json tools;
  std::string reasoning_effort;  // One of OpenAI's values, or empty.
  Json variables;                // The request's chat_template_kwargs, which override reasoning_effort.
  bool add_generation_prompt = true;
  // Whether the model reasons before it answers. It overrides the fields above; if it is unset, the template decides.
  std::optional<bool> thinking;
};

// Returns the result of `read`, and prefixes any Error from it with "messages[index]: ".
template <class Function>
auto naming_message(size_t index, const Function& read) {
  try {
    return read();
  } catch (const Error& error) {
    fail("messages[{}]: {}", index, error.what());
  }
}

}  // namespace shohin
