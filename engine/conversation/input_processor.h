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

// Turns a request into prompt tokens and a grammar, using the model's chat template and tokenizer. It is thread-safe.
// It does not depend on the engine, so the reference model can be driven by the same requests.
class InputProcessor {
 public:
  // `context` is the most tokens that a request's prompt and reply may have together.
  InputProcessor(const gguf::File& file, size_t context, std::string_view template_source = {});

  const Tokenizer& tokenizer() const { return tokenizer_; }
  size_t context() const { return context_; }
  // Returns an empty string if the model has no chat template.
  std::string_view template_source() const { return template_ ? template_->source() : ""; }

  MarkedText render(const Chat& chat) const;
  TokenizedRequest process_chat(const Chat& chat, const OutputRules& rules, const ReplyOptions& options) const;
  // Processes a raw prompt, without a chat template, reasoning or tools.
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
