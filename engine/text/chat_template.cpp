#include "text/chat_template.h"

#include <map>

#include "platform/strings.h"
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

// Copying, as well as parsing, recurses.
void require_shallow(const Json& json, size_t depth = 0) {
  if (depth > jinja::kMaxValueDepth) fail("it is nested deeper than the limit of {}", jinja::kMaxValueDepth);
  if (!json.is_structured()) return;
  for (const Json& part : json) require_shallow(part, depth + 1);
}

std::string text_of(const Json& content) {
  if (content.is_null() || content.is_string()) return content.is_null() ? "" : content.get<std::string>();
  if (!content.is_array()) fail("content must be a string or a list of text parts");
  std::string text;
  for (const Json& part : content) {
    if (!part.contains("text") || !part["text"].is_string())
      fail("content has a part that is not text; only text is supported");
    text += part["text"].get_ref<const std::string&>();
  }
  return text;
}

void parse_arguments(Json& call) {
  if (!call.contains("function") || !call["function"].contains("name") || !call["function"]["name"].is_string()) {
    fail("a tool call has no function name");
  }
  Json& arguments = call["function"]["arguments"];
  if (arguments.is_null() || (arguments.is_string() && arguments.get_ref<std::string&>().empty()))
    arguments = Json::object();
  if (arguments.is_string()) arguments = try_parse_json(arguments.get<std::string>()).value_or(Json());
  if (!arguments.is_object()) fail("a tool call's arguments are not a JSON object, or are past the limits of one");
}

Json plain_message(const Json& given) {
  require_shallow(given);
  if (!given.contains("role")) fail("it has no role");
  Json message = given;
  if (message["role"] == "developer") message["role"] = "system";
  if (const Json& role = message["role"]; role != "system" && role != "user" && role != "assistant" && role != "tool") {
    fail("its role is none of system, developer, user, assistant and tool");
  }
  message["content"] = text_of(message.value("content", Json()));
  if (message.value("reasoning_content", Json()).is_null() && message.contains("reasoning")) {
    message["reasoning_content"] = message.value("reasoning", Json());
  }
  if (message.value("tool_calls", Json()).is_null()) return message;
  if (!message["tool_calls"].is_array()) fail("tool_calls must be a list");
  for (Json& call : message["tool_calls"]) parse_arguments(call);
  return message;
}

// Bonsai 2's template knows three efforts, and raises an error on any other.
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
  late_system_messages_ = probe(R"([{"role": "user", "content": "a"}, {"role": "system", "content": "a late one"},
                                    {"role": "user", "content": "b"}])")
                              .find("a late one") != std::string::npos;
  const std::string call = probe(R"([{"role": "user", "content": "a"}, {"role": "assistant", "content": "",
      "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": {}}}]}])");
  if (call.find(kCallOpen) != std::string::npos) {
    call_form_ = call.find("<function=f>") != std::string::npos ? CallForm::kXml : CallForm::kJson;
  }
}

std::string ChatTemplate::probe(std::string_view messages) const {
  try {
    return render_plain({}, Json::parse(messages)).text();
  } catch (const Error&) {
    return "";
  }
}

MarkedText ChatTemplate::render(const Chat& chat) const { return render_plain(chat, plain_messages(chat)); }

MarkedText ChatTemplate::render_with_tools(const Chat& chat) const {
  if (call_form_) return render(chat);
  const Chat without_tools{{}, {}, chat.reasoning_effort, chat.variables, chat.add_generation_prompt};
  return render_plain(without_tools, with_tools_as_text(plain_messages(chat), chat.tools));
}

Json ChatTemplate::plain_messages(const Chat& chat) const {
  if (!chat.messages.is_array() || chat.messages.empty()) fail("messages must be a list of at least one message");
  Json messages = Json::array();
  for (size_t index = 0; index < chat.messages.size(); ++index) {
    Json message;
    try {
      message = plain_message(chat.messages[index]);
    } catch (const Error& error) {
      fail("messages[{}]: {}", index, error.what());
    }
    if (message["role"] == "system" && !messages.empty() && !late_system_messages_) {
      if (messages.back()["role"] == "system") {
        messages.back()["content"].get_ref<std::string&>().append("\n\n").append(message["content"].get<std::string>());
        continue;
      }
      // It stays where it is. Moved to the front, it would change the prefix that earlier turns have cached.
      message["role"] = "user";
    }
    messages.push_back(std::move(message));
  }
  return messages;
}

MarkedText ChatTemplate::render_plain(const Chat& chat, const Json& messages) const {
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
  jinja::set_member(variables, "messages", Value::from_json(messages));
  jinja::set_member(variables, "tools", Value::from_json(chat.tools));
  jinja::set_member(variables, "add_generation_prompt", Value(chat.add_generation_prompt));
  try {
    return template_.render(std::move(variables));
  } catch (const Error& error) {
    fail("the chat template: {}", error.what());
  }
}

}  // namespace shohin
