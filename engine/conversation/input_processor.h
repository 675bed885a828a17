#pragma once

#include "conversation/tokenized_request.h"
#include "text/chat_template.h"
#include "text/output_rules.h"

namespace shohin {

class PromptTooLong : public Error {
 public:
  PromptTooLong(size_t given_tokens, size_t given_context);

  size_t prompt_tokens;
  size_t context;
};

// Turns requests into prompts and rules, by a model's template and tokenizer. It may be shared by threads.
// It knows nothing of where logits come from: an OutputProcessor takes them from the engine or from the reference
// alike.
class InputProcessor {
 public:
  // A request may have `context` tokens in all.
  InputProcessor(const gguf::File& file, size_t context, std::string_view template_source = {});

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t context() const { return context_; }
  // Empty if the model has none.
  std::string_view template_source() const { return template_ ? template_->source() : ""; }

  MarkedText render(const Chat& chat) const;
  TokenizedRequest process_chat(const Chat& chat, const OutputRules& rules, const ReplyOptions& options) const;
  // With no template, no reasoning and no tools.
  TokenizedRequest process_prompt(std::vector<Token> prompt, const OutputRules& rules,
                                  const ReplyOptions& options) const;

 private:
  ReplyParser::Start start_after(std::string_view prompt) const;
  std::vector<size_t> message_boundaries(std::span<const Token> prompt) const;

  Tokenizer tokenizer_;
  size_t context_;
  std::optional<ChatTemplate> template_;
  GrammarCompiler grammars_;
  std::optional<Token> message_start_;
  bool can_reason_;
};

}  // namespace shohin
