#pragma once

#include "gguf/file.h"
#include "text/jinja/template.h"
#include "text/tool_call.h"

namespace shohin {

// A conversation as OpenAI's clients send it.
struct Chat {
  Json messages;
  Json tools;
  std::string reasoning_effort;  // Any of OpenAI's values, or empty.
  Json variables;                // As in chat_template_kwargs. These win over the effort.
  bool add_generation_prompt = true;
};

// Up to 1 MiB of UTF-8.
std::string read_template_file(const std::string& path);

// A model's own template. What clients send and templates refuse is put in a form that they take:
// the developer role, lists of text parts, arguments as a string, late system messages, and every reasoning effort.
class ChatTemplate {
 public:
  // The file gives the template, unless `source` does.
  explicit ChatTemplate(const gguf::File& file, std::string_view source = {});

  // For Tokenizer::encode.
  MarkedText render(const Chat& chat) const;
  // The same, but if the template knows nothing of tools, they are explained in the messages.
  MarkedText render_with_tools(const Chat& chat) const;

  CallForm call_form() const { return call_form_.value_or(CallForm::kJson); }
  std::string_view source() const { return source_; }

 private:
  Json plain_messages(const Chat& chat) const;
  MarkedText render_plain(const Chat& chat, const Json& messages) const;
  // What the template makes of these messages; empty if it refuses them.
  std::string probe(std::string_view messages) const;

  std::string source_;
  jinja::Template template_;
  jinja::Members special_tokens_;
  bool late_system_messages_ = false;
  std::optional<CallForm> call_form_;
};

}  // namespace shohin
