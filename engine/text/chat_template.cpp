#include "text/chat_template.h"

#include <map>

#include "platform/strings.h"
#include "text/openai_messages.h"
#include "text/pre_tokenizer.h"
#include "text/tools_as_text.h"

namespace shohin {
namespace {

using jinja::Value;

jinja::Template parse(const gguf::File& file, std::string_view source) {
  try {
    return jinja::Template(source);
  } catch (const Error& error) {
    fail("the chat template for {}: {}", file.name(), error.what());
  }
}

// Bonsai 2's template accepts only three reasoning efforts, so OpenAI's other values are mapped to those.
void set_effort(jinja::Members& variables, const std::string& effort) {
  static const std::map<std::string, const char*> kKnownAs = {{"minimal", "low"},   {"low", "low"},
                                                              {"medium", "medium"}, {"high", "xhigh"},
                                                              {"xhigh", "xhigh"},   {"max", "xhigh"}};
  if (effort == "none") return jinja::set_member(variables, "enable_thinking", Value(false));
  const auto known = kKnownAs.find(effort);
  if (known == kKnownAs.end())
    fail("reasoning_effort is '{}', not none, minimal, low, medium, high, xhigh or max", effort);
  jinja::set_member(variables, "reasoning_effort", Value(MarkedText(known->second, false)));
}

}  // namespace

std::string read_template_file(const std::string& path) {
  const std::string source = read_file(path, size_t{1} << 20);
  if (trim(source).empty()) fail("{} is empty", path);
  if (find_invalid_utf8(source) != std::string_view::npos) fail("{} is not UTF-8; save it as UTF-8", path);
  return std::string(without_byte_order_mark(source));
}

ChatTemplate::ChatTemplate(const gguf::File& file, std::string_view source)
    : source_(source.empty() ? file.value("tokenizer.chat_template").string() : source),
      template_(parse(file, source_)) {
  const std::vector<std::string_view> tokens = file.value("tokenizer.ggml.tokens").strings();
  for (const std::string name : {"bos_token", "eos_token"}) {
    const auto id = static_cast<size_t>(file.integer_or("tokenizer.ggml." + name + "_id", -1));
    if (id < tokens.size()) special_tokens_.emplace_back(name, Value(MarkedText(tokens[id], false)));
  }
  const ChatMessage question = ChatMessage::from_text(Role::kUser, "a");
  const std::string late =
      probe({question, ChatMessage::from_text(Role::kSystem, "a late one"), ChatMessage::from_text(Role::kUser, "b")});
  late_system_messages_ = late.find("a late one") != std::string::npos;
  const std::string call = probe({question, {.role = Role::kAssistant, .tool_calls = {{.name = "f"}}}});
  if (call.find(kCallOpen) != std::string::npos) {
    call_form_ = call.find("<function=f>") != std::string::npos ? CallForm::kXml : CallForm::kJson;
  }
}

std::string ChatTemplate::probe(const std::vector<ChatMessage>& messages) const {
  try {
    return render_messages({}, messages, nullptr).text();
  } catch (const Error&) {
    return "";
  }
}

MarkedText ChatTemplate::render(const Chat& chat) const {
  return render_messages(chat, adapted_messages(chat), chat.tools);
}

MarkedText ChatTemplate::render_with_tools(const Chat& chat) const {
  if (call_form_) return render(chat);
  return render_messages(chat, with_tools_as_text(adapted_messages(chat), chat.tools), nullptr);
}

std::vector<ChatMessage> ChatTemplate::adapted_messages(const Chat& chat) const {
  if (chat.messages.empty()) fail("messages must be a list of at least one message");
  std::vector<ChatMessage> messages;
  for (const ChatMessage& message : chat.messages) {
    const bool is_misplaced = message.role == Role::kSystem && !messages.empty() && !late_system_messages_;
    if (is_misplaced && messages.back().role == Role::kSystem) {
      ChatMessage& merged = messages.back();
      merged.append_text("\n\n");
      merged.content.insert(merged.content.end(), message.content.begin(), message.content.end());
      continue;
    }
    messages.push_back(message);
    // It becomes a user message in place. Moving it to the front would invalidate the cached prefix of earlier turns.
    if (is_misplaced) messages.back().role = Role::kUser;
  }
  return messages;
}

MarkedText ChatTemplate::render_messages(const Chat& chat, std::span<const ChatMessage> messages,
                                         const Json& tools) const {
  if (!chat.variables.is_null() && !chat.variables.is_object()) fail("chat_template_kwargs must be an object");
  jinja::Members variables = special_tokens_;
  if (!chat.reasoning_effort.empty()) set_effort(variables, chat.reasoning_effort);
  for (const auto& [name, value] : chat.variables.items()) {
    if (name == "reasoning_effort" && value.is_string()) {
      set_effort(variables, value.get<std::string>());
    } else if (!value.is_null()) {
      jinja::set_member(variables, name, Value::from_json(value));
    }
  }
  if (chat.thinking) jinja::set_member(variables, "enable_thinking", Value(*chat.thinking));
  jinja::set_member(variables, "messages", Value::from_json(write_openai_messages(messages)));
  jinja::set_member(variables, "tools", Value::from_json(tools));
  jinja::set_member(variables, "add_generation_prompt", Value(chat.add_generation_prompt));
  try {
    return template_.render(std::move(variables));
  } catch (const Error& error) {
    fail("the chat template: {}", error.what());
  }
}

}  // namespace shohin
