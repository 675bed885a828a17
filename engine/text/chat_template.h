#pragma once

#include <nlohmann/json.hpp>

#include "gguf/file.h"
#include "text/jinja/template.h"

namespace shohin {

// A conversation as OpenAI's clients send it.
struct Chat {
  nlohmann::ordered_json messages;
  nlohmann::ordered_json tools;
  std::string reasoning_effort;      // Any of OpenAI's values, or empty.
  nlohmann::ordered_json variables;  // As in chat_template_kwargs. These win over the effort.
  bool add_generation_prompt = true;
};

// A model's own template. What clients send and templates refuse is put in a form that they take:
// the developer role, lists of text parts, arguments as a string, late system messages, and every reasoning effort.
class ChatTemplate {
 public:
  // The file gives the template, unless `source` does.
  explicit ChatTemplate(const gguf::File& file, std::string_view source = {});

  // For Tokenizer::encode.
  MarkedText render(const Chat& chat) const;

 private:
  MarkedText render_plain(const Chat& chat, const nlohmann::ordered_json& messages) const;
  bool shows_late_system_messages() const;

  jinja::Template template_;
  jinja::Members special_tokens_;
  bool late_system_messages_ = false;
};

}  // namespace shohin
