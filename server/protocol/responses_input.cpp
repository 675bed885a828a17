#include "server/protocol/responses_input.h"

#include <algorithm>

#include "server/protocol/rule_fields.h"

namespace shohin::server {
namespace {

constexpr size_t kMaxItems = 100'000;
constexpr size_t kMaxWarnings = 16;

std::string flat_name(const std::string& space, const std::string& name) {
  return space.empty() || space.ends_with("__") ? space + name : space + "__" + name;
}

std::string flat_name(const Fields& item) {
  return flat_name(item.text("namespace").value_or(""), item.required_text("name"));
}

// Reads a field that is a string or a list of text parts.
std::string text_of(const Fields& item, const std::string& name) {
  if (!item.any(name).is_array()) return item.text(name).value_or("");
  std::string text;
  for (const Fields& part : item.objects(name, kMaxItems)) {
    const auto words = part.text(part.text("type") == "refusal" ? "refusal" : "text");
    if (!words) part.refuse("type", "is not text; only text is supported");
    text += *words;
  }
  return text;
}

// An id that is not a string is no error. It goes to the template unchanged.
void read_call_id(const Fields& item, std::optional<std::string>& id, Json& passthrough) {
  if (item.any("call_id").is_string()) {
    id = item.text("call_id");
  } else {
    passthrough = item.any("call_id");
  }
}

Json function_of(const Fields& tool, const std::string& name, bool custom) {
  Json function = {{"name", name}};
  std::string description = tool.text("description").value_or("");
  if (const auto grammar = tool.object("format").text("definition")) {
    description += "\n\nThe input follows this grammar:\n" + *grammar;
  }
  if (!description.empty()) function["description"] = description;
  if (custom) {
    function["parameters"] =
        Json::parse(R"({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})");
  } else if (!tool.any("parameters").is_null()) {
    function["parameters"] = tool.any("parameters");
  }
  if (custom || tool.flag("strict") == true) function["strict"] = true;
  return {{"type", "function"}, {"function", std::move(function)}};
}

}  // namespace

ResponsesInput::ResponsesInput(const Fields& request) {
  for (const char* stateful : {"previous_response_id", "conversation", "prompt"}) {
    if (!request.any(stateful).is_null())
      request.refuse(stateful, "needs stored state, and this server keeps none; send the whole input");
  }
  if (request.flag("background") == true) request.refuse("background", "is not supported");
  if (request.any("input").empty()) request.refuse("input", "must be a string or a list of at least one item");
  read_tools(request, "");
  if (const auto instructions = request.text("instructions")) {
    messages_.push_back(ChatMessage::from_text(Role::kSystem, *instructions));
  }
  if (request.any("input").is_string()) {
    messages_.push_back(ChatMessage::from_text(Role::kUser, request.required_text("input")));
  } else {
    for (const Fields& item : request.objects("input", kMaxItems)) read_item(item);
  }
  read_tool_choice(request);
  read_text_format(request.object("text").object("format"));
  rule_fields_["parallel_tool_calls"] = request.any("parallel_tool_calls");
}

// The warning goes into an HTTP header and the log, so all but lower-case letters and digits in the type are replaced.
void ResponsesInput::skip(std::string_view what, const std::string& type) {
  std::string shown = type.substr(0, 40);
  std::ranges::replace_if(shown, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  const std::string warning = fmt::format("skipped {} of type {}", what, shown);
  if (warnings_.size() < kMaxWarnings && std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

void ResponsesInput::read_tools(const Fields& owner, const std::string& space) {
  for (const Fields& tool : owner.objects("tools", OutputRules::kMaxTools)) {
    const std::string type = tool.required_text("type");
    if (type == "namespace" && space.empty()) {
      // The namespace's name is copied into each of its tools, so its length has to be checked before that.
      const std::string name = tool.required_text("name");
      if (name.size() > kMaxToolNameBytes)
        tool.refuse("name", fmt::format("has more than the limit of {} bytes", kMaxToolNameBytes));
      read_tools(tool, name);
    } else if (type == "function" || type == "custom") {
      if (rule_fields_["tools"].size() == OutputRules::kMaxTools)
        owner.refuse("tools", fmt::format("brings the tools past the limit of {}", OutputRules::kMaxTools));
      const ClientTool known{tool.required_text("name"), space, type == "custom"};
      const std::string name = flat_name(space, known.name);
      client_tools_[name] = known;
      rule_fields_["tools"].push_back(function_of(tool, name, known.custom));
    } else {
      skip("a hosted tool", type);
    }
  }
}

void ResponsesInput::read_tool_choice(const Fields& request) {
  const auto as_function = [this](const Fields& tool) -> Json {
    std::string name = flat_name(tool);
    // A tool choice may leave out the namespace.
    for (const auto& [flat, known] : client_tools_) {
      if (!client_tools_.contains(name) && known.name == name) name = flat;
    }
    return {{"type", "function"}, {"function", {{"name", name}}}};
  };
  if (!request.any("tool_choice").is_object()) {
    rule_fields_["tool_choice"] = request.any("tool_choice");
    return;
  }
  const Fields choice = request.object("tool_choice");
  const auto is_ours = [](const Fields& tool) {
    return tool.text("type") == "function" || tool.text("type") == "custom";
  };
  if (is_ours(choice)) {
    rule_fields_["tool_choice"] = as_function(choice);
    return;
  }
  if (choice.text("type") != "allowed_tools") choice.refuse("type", "names a hosted tool, and this server has none");
  Json allowed = {{"mode", choice.any("mode")}};
  for (const Fields& tool : choice.objects("tools", OutputRules::kMaxTools)) {
    if (is_ours(tool)) allowed["tools"].push_back(as_function(tool));
  }
  rule_fields_["tool_choice"] = {{"type", "allowed_tools"}, {"allowed_tools", std::move(allowed)}};
}

void ResponsesInput::read_text_format(const Fields& format) {
  if (format.json().is_null()) return;
  rule_fields_["response_format"] = {{"type", format.required_text("type")}, {"json_schema", format.json()}};
}

ChatMessage& ResponsesInput::assistant_message() {
  if (messages_.empty() || messages_.back().role != Role::kAssistant) messages_.push_back({.role = Role::kAssistant});
  return messages_.back();
}

void ResponsesInput::read_tool_call(const Fields& item, bool custom) {
  const Json arguments = custom ? Json{{"input", item.required_text("input")}} : item.any("arguments");
  ChatMessage& message = assistant_message();
  MessageToolCall call{.name = flat_name(item)};
  call.arguments = naming_message(messages_.size() - 1, [&] { return parse_tool_arguments(arguments); });
  call.passthrough = {{"id", nullptr}, {"type", "function"}};
  read_call_id(item, call.id, call.passthrough["id"]);
  message.tool_calls.push_back(std::move(call));
  message.passthrough["tool_calls"] = nullptr;
}

void ResponsesInput::read_tool_result(const Fields& item) {
  ChatMessage& result = messages_.emplace_back(ChatMessage::from_text(Role::kTool, text_of(item, "output")));
  read_call_id(item, result.tool_call_id, result.passthrough["tool_call_id"]);
}

void ResponsesInput::read_item(const Fields& item) {
  const std::string type = item.text("type").value_or("message");
  if (type == "message" && item.required_text("role") == "assistant") {
    ChatMessage& message = assistant_message();
    if (!message.content.empty()) message.append_text("\n\n");
    message.append_text(text_of(item, "content"));
  } else if (type == "message") {
    const std::string text = text_of(item, "content");
    const Role role = naming_message(messages_.size(), [&] { return role_named(item.required_text("role")); });
    messages_.push_back(ChatMessage::from_text(role, text));
  } else if (type == "reasoning") {
    ChatMessage& message = assistant_message();
    message.reasoning = text_of(item, item.any("content").empty() ? "summary" : "content");
    message.passthrough["reasoning_content"] = nullptr;
  } else if (type == "function_call" || type == "custom_tool_call") {
    read_tool_call(item, type == "custom_tool_call");
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    read_tool_result(item);
  } else if (type == "additional_tools") {
    read_tools(item, "");
  } else if (type == "item_reference") {
    item.refuse("type", "needs stored state, and this server keeps none; send the item itself");
  } else {
    skip("an input item", type);
  }
}

}  // namespace shohin::server
