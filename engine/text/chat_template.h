#pragma once

#include "gguf/file.h"
#include "text/chat.h"
#include "text/jinja/template.h"
#include "text/tool_call.h"

namespace shohin {

// Reads a file of up to 1 MiB, which must be UTF-8.
std::string read_template_file(const std::string& path);

// Renders a Chat into a prompt with a Jinja chat template. It also adapts what clients send but many templates reject:
// system messages in the middle of a conversation, and reasoning efforts that the template does not know.
class ChatTemplate {
 public:
  // Uses `source` if it is not empty, and otherwise the file's template.
  explicit ChatTemplate(const gguf::File& file, std::string_view source = {});

  // Renders the prompt, with the request's own text marked for Tokenizer::encode.
  MarkedText render(const Chat& chat) const;
  // Like render(), but if the template has no support for tools, they are described in the messages.
  MarkedText render_with_tools(const Chat& chat) const;

  CallForm call_form() const { return call_form_.value_or(CallForm::kJson); }
  std::string_view source() const { return source_; }

 private:
  std::vector<ChatMessage> adapted_messages(const Chat& chat) const;
  // Builds the template's variables and renders it. `messages` and `tools` take the place of the chat's own.
  MarkedText render_messages(const Chat& chat, std::span<const ChatMessage> messages, const Json& tools) const;
  // Renders sample messages, to find out what the template supports. Returns an empty string if it rejects them.
  std::string probe(const std::vector<ChatMessage>& messages) const;

  std::string source_;
  jinja::Template template_;
  jinja::Members special_tokens_;
  bool late_system_messages_ = false;
  std::optional<CallForm> call_form_;
};

}  // namespace shohin
