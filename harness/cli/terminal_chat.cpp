#include "harness/cli/terminal_chat.h"

#include <unistd.h>

#include <istream>

#include "platform/stop_signals.h"
#include "platform/strings.h"
#include "results/table.h"

namespace shohin {
namespace {

// Removes control characters, so that a model's output cannot send escape sequences to the terminal.
std::string without_escapes(std::string_view text) {
  std::string shown;
  for (size_t end = text.find_first_of("\n\t"); end != std::string_view::npos; end = text.find_first_of("\n\t")) {
    shown += results::printable(text.substr(0, end)) + text[end];
    text.remove_prefix(end + 1);
  }
  return shown + results::printable(text);
}

}  // namespace

TerminalChat::TerminalChat(Engine& engine, const InputProcessor& input_processor, server::Settings settings,
                           std::string system_prompt, std::function<void(std::string_view)> show, bool quiet)
    : input_processor_(input_processor),
      settings_(std::move(settings)),
      system_prompt_(std::move(system_prompt)),
      show_(std::move(show)),
      quiet_(quiet),
      engine_loop_(engine, {}) {
  start_again();
}

void TerminalChat::start_again() {
  messages_.clear();
  if (!system_prompt_.empty()) messages_.push_back(ChatMessage::from_text(Role::kSystem, system_prompt_));
}

void TerminalChat::show_on_stderr(std::string_view text) const {
  if (quiet_ || text.empty()) return;
  const bool dims = isatty(STDERR_FILENO) != 0 && environment("NO_COLOR").empty();
  fmt::print(stderr, "{}{}{}", dims ? "\x1b[2m" : "", without_escapes(text), dims ? "\x1b[0m" : "");
}

std::optional<std::string> TerminalChat::read_message(std::istream& input) const {
  if (isatty(STDIN_FILENO) != 0) fmt::print(stderr, "> ");
  std::string message;
  for (char next = 0; input.get(next);) {
    if (next == '\n' && !message.ends_with('\\')) return message;
    if (next == '\n') message.pop_back();
    if (next != '\r') message += next;
    if (message.size() > Tokenizer::kMaxTextBytes)
      fail("a message has more than the limit of {} bytes", Tokenizer::kMaxTextBytes);
  }
  return message.empty() ? std::nullopt : std::optional(message);
}

bool TerminalChat::talk(std::istream& input) {
  bool all_answered = true;
  while (const auto message = read_message(input)) {
    const std::string_view word = trim(*message);
    if (word == "/exit") break;
    if (word == "/clear") start_again();
    if (word.empty() || word == "/clear") continue;
    try {
      answer(*message);
    } catch (const Error& error) {
      if (engine_loop_.failure()) throw;
      fmt::print(stderr, "shohin: {}\n", results::printable(error.what()));
      all_answered = false;
    }
  }
  return all_answered;
}

void TerminalChat::answer(const std::string& question) {
  const Stopwatch clock;
  std::vector<ChatMessage> messages = messages_;
  messages.push_back(ChatMessage::from_text(Role::kUser, question));
  const std::shared_ptr<const TokenizedRequest> tokenized = std::make_shared<TokenizedRequest>(
      input_processor_.process_chat(settings_.chat(messages, nullptr), {}, settings_.reply_options()));
  const StopSignals signals;
  ResultStream result_stream(engine_loop_, input_processor_.tokenizer(), {&tokenized, 1}, 1, clock);
  Update total;
  const ReplyText& text = total.delta.text;
  while (!result_stream.done() && signals.count() == 0) {
    for (const Update& update : result_stream.wait(0.05)) {
      if (update.failure) std::rethrow_exception(update.failure);
      const ReplyText& more = update.delta.text;
      show_on_stderr(more.reasoning);
      if (text.content.empty() && !more.content.empty() && !text.reasoning.empty()) show_on_stderr("\n\n");
      show_(without_escapes(more.content));
      total.delta += update.delta;
      total.stats = update.stats;
      total.finish = update.finish;
    }
  }
  show_("\n");
  const RequestStats& stats = total.stats;
  const std::string drafts =
      stats.drafted > 0 ? fmt::format("{} of {} draft tokens accepted, ", stats.accepted, stats.drafted) : "";
  show_on_stderr(fmt::format("[TTFT {:.0f} ms, {:.1f} tokens/s, {} tokens, {} of {} prompt tokens cached, {}{}]\n",
                             1e3 * stats.first_token, stats.decode_rate(), stats.generated, stats.cached, stats.prompt,
                             drafts, result_stream.done() ? name_of(total.finish) : "interrupted"));
  messages.push_back(ChatMessage::from_text(Role::kAssistant, text.content));
  messages.back().reasoning = text.reasoning;
  messages_ = std::move(messages);
}

}  // namespace shohin
