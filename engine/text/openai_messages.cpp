#include "text/openai_messages.h"

#include <utility>

#include "text/jinja/value.h"

namespace shohin {
namespace {

// Copying JSON is recursive, so its depth has to be checked first.
void require_shallow(const Json& json, size_t depth = 0) {
  if (depth > jinja::kMaxValueDepth) fail("it is nested deeper than the limit of {}", jinja::kMaxValueDepth);
  if (!json.is_structured()) return;
  for (const Json& part : json) require_shallow(part, depth + 1);
}

// Takes a string field out of an object and leaves a null placeholder. A value of another type stays for the template.
std::optional<std::string> take_string(Json& object, const std::string& name) {
  if (!member(object, name).is_string()) return std::nullopt;
  return std::exchange(object[name], nullptr).get<std::string>();
}

void read_content_parts(const Json& content, ChatMessage& message) {
  if (content.is_null()) return;
  if (content.is_string()) return message.append_text(content.get_ref<const std::string&>());
  if (!content.is_array()) fail("content must be a string or a list of text parts");
  for (const Json& part : content) {
    if (!member(part, "text").is_string()) fail("content has a part that is not text; only text is supported");
    message.append_text(part["text"].get_ref<const std::string&>());
  }
}

MessageToolCall read_message_tool_call(Json fields) {
  if (!member(member(fields, "function"), "name").is_string()) fail("a tool call has no function name");
  MessageToolCall call;
  call.name = take_string(fields["function"], "name").value();
  call.arguments = parse_tool_arguments(std::exchange(fields["function"]["arguments"], nullptr));
  call.id = take_string(fields, "id");
  call.passthrough = std::move(fields);
  return call;
}

ChatMessage read_openai_message(const Json& given) {
  require_shallow(given);
  if (!given.contains("role")) fail("it has no role");
  Json fields = given;
  ChatMessage message{.role = role_named(take_string(fields, "role").value_or(""))};
  read_content_parts(std::exchange(fields["content"], nullptr), message);
  // Some clients send the reasoning as `reasoning`, but templates look for `reasoning_content`.
  if (member(given, "reasoning_content").is_null() && given.contains("reasoning")) {
    fields["reasoning_content"] = given["reasoning"];
  }
  message.reasoning = take_string(fields, "reasoning_content");
  message.tool_call_id = take_string(fields, "tool_call_id");
  const Json& calls = member(given, "tool_calls");
  if (!calls.is_null() && !calls.is_array()) fail("tool_calls must be a list");
  for (const Json& call : calls) message.tool_calls.push_back(read_message_tool_call(call));
  if (!calls.empty()) fields["tool_calls"] = nullptr;
  message.passthrough = std::move(fields);
  return message;
}

// The text that stands for each kind of content part in a prompt.
struct PartText {
  std::string_view operator()(const TextPart& part) const { return part.text; }
};

Json write_message_tool_call(const MessageToolCall& call) {
  Json fields = call.passthrough;
  if (call.id) fields["id"] = *call.id;
  fields["function"]["name"] = call.name;
  fields["function"]["arguments"] = call.arguments;
  return fields;
}

// Assigning to a placeholder keeps its position, and any other field goes at the end.
Json write_openai_message(const ChatMessage& message) {
  std::string content;
  for (const ContentPart& part : message.content) content += std::visit(PartText(), part);
  Json fields = message.passthrough;
  fields["role"] = name_of(message.role);
  fields["content"] = std::move(content);
  if (message.reasoning) fields["reasoning_content"] = *message.reasoning;
  for (const MessageToolCall& call : message.tool_calls) fields["tool_calls"].push_back(write_message_tool_call(call));
  if (message.tool_call_id) fields["tool_call_id"] = *message.tool_call_id;
  return fields;
}

}  // namespace

std::vector<ChatMessage> read_openai_messages(const Json& messages) {
  if (!messages.is_array()) fail("messages must be a list of at least one message");
  std::vector<ChatMessage> parsed;
  for (const Json& message : messages) {
    parsed.push_back(naming_message(parsed.size(), [&] { return read_openai_message(message); }));
  }
  return parsed;
}

Json write_openai_messages(std::span<const ChatMessage> messages) {
  Json list = Json::array();
  for (const ChatMessage& message : messages) list.push_back(write_openai_message(message));
  return list;
}

}  // namespace shohin
