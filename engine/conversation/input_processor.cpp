#include "conversation/input_processor.h"

#include <algorithm>
#include <set>

#include "platform/strings.h"

namespace shohin {
namespace {

// Unless the client set an exact budget, part of max_tokens is reserved for the answer: a quarter, kept between 128 and
// 2,048 tokens, and never more than half.
size_t reasoning_budget(const ReplyOptions& options) {
  const size_t limit = options.max_tokens;
  const size_t asked = options.reasoning_budget;
  if (options.exact_budget && (asked == kUnlimited || asked < limit)) return asked;
  const size_t for_answer = std::min(limit - limit / 2, std::clamp<size_t>(limit / 4, 128, 2048));
  return std::min(asked, limit - for_answer);
}

}  // namespace

// Agents detect a context overflow by matching either OpenAI's wording or llama-server's, so the message contains both.
PromptTooLong::PromptTooLong(size_t given_tokens, size_t given_context)
    : Error(fmt::format("the prompt of {} tokens exceeds the available context size: the maximum context length is {} "
                        "tokens, the reply included; shorten the prompt or raise -c",
                        given_tokens, given_context)),
      prompt_tokens(given_tokens),
      context(given_context) {}

InputProcessor::InputProcessor(const gguf::File& file, size_t context, std::string_view template_source)
    : tokenizer_(file),
      context_(context),
      grammars_(tokenizer_),
      message_start_(tokenizer_.find("<|im_start|>")),
      can_reason_(tokenizer_.find(kThinkOpen) && tokenizer_.find(kThinkClose)) {
  if (!template_source.empty() || file.find("tokenizer.chat_template") != nullptr) {
    template_.emplace(file, template_source);
  }
}

MarkedText InputProcessor::render(const Chat& chat) const {
  if (!template_) fail("the model has no chat template; give one with --chat-template-file");
  return template_->render_with_tools(chat);
}

TokenizedRequest InputProcessor::process_chat(const Chat& chat, const OutputRules& rules,
                                              const ReplyOptions& options) const {
  const MarkedText text = render(chat);
  TokenizedRequest tokenized = process_prompt(tokenizer_.encode(text), rules, options);
  if (auto boundaries = message_boundaries(tokenized.prompt.tokens); !boundaries.empty()) {
    tokenized.prompt.boundaries = std::move(boundaries);
  }
  tokenized.start = start_after(text.text());
  // Some templates ignore enable_thinking and always open a reasoning block. A budget of 0 closes it at once.
  tokenized.options.reasoning_budget = chat.thinking == false ? 0 : reasoning_budget(tokenized.options);
  if (rules.may_call()) tokenized.tools = rules.tools;
  return tokenized;
}

TokenizedRequest InputProcessor::process_prompt(std::vector<Token> prompt, const OutputRules& rules,
                                                const ReplyOptions& options) const {
  if (prompt.empty()) fail("the prompt is empty");
  if (prompt.size() >= context_) throw PromptTooLong(prompt.size(), context_);
  TokenizedRequest tokenized{.prompt = {std::move(prompt)}, .options = options};
  const size_t length = tokenized.prompt.tokens.size();
  if (length > 1) tokenized.prompt.boundaries = {length - 1};
  tokenized.options.max_tokens = std::min(options.max_tokens, context_ - length);
  const Json tag = structural_tag(rules, template_ ? template_->call_form() : CallForm::kJson);
  if (!tag.is_null()) {
    tokenized.grammar = grammars_.compile(to_text(tag));
  } else if (options.ignore_eos) {
    for (const Token end : tokenizer_.end_tokens()) tokenized.options.biases.push_back({end, -INFINITY});
  }
  return tokenized;
}

ReplyParser::Start InputProcessor::start_after(std::string_view prompt) const {
  if (trim(prompt).ends_with(kThinkOpen)) return ReplyParser::Start::kReasoning;
  return can_reason_ && !trim(prompt).ends_with(kThinkClose) ? ReplyParser::Start::kEither
                                                             : ReplyParser::Start::kAnswer;
}

// Returns the message boundaries at which a later prompt is likely to diverge from this one, which are worth caching:
//   - after the system prompt, which other conversations share;
//   - before the last user message, which may be edited;
//   - after that message, because templates drop the reasoning that follows it once there is another user message;
//   - before the reply.
std::vector<size_t> InputProcessor::message_boundaries(std::span<const Token> prompt) const {
  std::vector<size_t> starts;
  std::optional<size_t> after_system;
  std::optional<size_t> last_query;
  for (size_t at = 0; at < prompt.size(); ++at) {
    if (prompt[at] != message_start_) continue;
    const std::string header = tokenizer_.decode(prompt.subspan(at + 1, std::min<size_t>(8, prompt.size() - at - 1)));
    if (!after_system && !header.starts_with("system")) after_system = at;
    if (header.starts_with("user") && !header.starts_with("user\n<tool_response>")) last_query = starts.size();
    starts.push_back(at);
  }
  if (starts.empty()) return {};
  std::set<size_t> boundaries = {after_system.value_or(0), starts.back()};
  if (last_query) boundaries.insert({starts[*last_query], starts[std::min(*last_query + 1, starts.size() - 1)]});
  boundaries.erase(0);
  return {boundaries.begin(), boundaries.end()};
}

}  // namespace shohin
