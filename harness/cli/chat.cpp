#include <iostream>

#include "harness/cli/llama_flags.h"
#include "harness/cli/serving_flags.h"
#include "harness/cli/terminal_chat.h"
#include "text/openai_messages.h"

namespace shohin::cli {
namespace {

constexpr size_t kChatCacheMib = 512;

class ChatCommand final : public Command {
 public:
  explicit ChatCommand(CLI::App& program)
      : Command(program, "chat", "Talk to a model in the terminal"), serving_(flags(), 1, kChatCacheMib) {
    flags().add_option("--system-prompt", system_, "The system prompt (also -sys)");
    flags().add_option("--use", profile_, "The profile of request defaults to use, such as voice or agent");
    add_ignored_llama_flags(flags());
    flags().footer(
        "Each line is a message; end a line with \\ to continue it.\n/clear starts a new conversation, /exit quits, "
        "and Ctrl-C stops a reply.");
  }

 private:
  int run(Progress& progress) override {
    const std::unique_ptr<LoadedModel> loaded = serving_.open(progress);
    const server::Profiles profiles = serving_.profiles(*loaded);
    if (!profile_.empty() && !profiles.has(profile_)) fail("there is no profile {}", profile_);
    Engine* engine = serving_.start_engine(*loaded, progress);
    if (engine == nullptr) return kFailed;
    const auto show = [this](std::string_view text) {
      if (!wants_json()) print(text);
    };
    TerminalChat chat(*engine, loaded->input_processor(), profiles.choose(profile_), system_, show,
                      flags().count("--quiet") > 0);
    const bool all_answered = chat.talk(std::cin);
    if (wants_json()) print_json({{"messages", write_openai_messages(chat.messages())}});
    return all_answered ? kPass : kBadInput;
  }

  ServingFlags serving_;
  std::string system_;
  std::string profile_;
};

}  // namespace

std::unique_ptr<Command> make_chat(CLI::App& program) { return std::make_unique<ChatCommand>(program); }

}  // namespace shohin::cli
