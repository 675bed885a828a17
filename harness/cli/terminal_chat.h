#pragma once

#include <iosfwd>

#include "conversation/result_stream.h"
#include "server/protocol/settings.h"

namespace shohin {

// A line-based chat in the terminal. Answers go to `show`. Reasoning, statistics and errors go to standard error.
class TerminalChat {
 public:
  TerminalChat(Engine& engine, const InputProcessor& input_processor, server::Settings settings,
               std::string system_prompt, std::function<void(std::string_view)> show, bool quiet);

  // Runs until the input ends or says /exit. Returns whether every message was answered.
  bool talk(std::istream& input);
  const std::vector<ChatMessage>& messages() const { return messages_; }

 private:
  void start_again();
  std::optional<std::string> read_message(std::istream& input) const;
  void answer(const std::string& question);
  void show_on_stderr(std::string_view text) const;

  const InputProcessor& input_processor_;
  server::Settings settings_;
  std::string system_prompt_;
  std::function<void(std::string_view)> show_;
  bool quiet_;
  std::vector<ChatMessage> messages_;
  EngineLoop engine_loop_;
};

}  // namespace shohin
