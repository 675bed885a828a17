#pragma once

#include <map>

#include "harness/subject/endpoint.h"

// The fixed prompts that a gate puts to both of its sides, and the answers that come back.
namespace shohin::gate {

struct Prompt {
  std::string name;
  Json request;          // With `messages` for a chat completion, or `prompt` for a text completion.
  std::string expected;  // A right answer holds this text. Empty if there is no one right answer.

  bool is_chat() const { return request.contains("messages"); }
  bool has_tools() const { return request.contains("tools"); }
  // The last message or the text, for people.
  std::string shown() const;
};

std::vector<Prompt> fixed_prompts(bool with_tools);

struct Answers {
  std::string runtime;                      // Empty if the server does not say which engine it is.
  std::map<std::string, Answer> by_prompt;  // It lacks the prompts that follow a timeout.
};

// Asks each prompt for a greedy reply with its logprobs. `max_seconds` gives the time that a prompt may take.
Answers ask(const Endpoint& server, std::span<const Prompt> prompts,
            const std::function<double(const Prompt&)>& max_seconds, Progress& progress);

// For a stored baseline. An answer to a prompt whose text has changed since it was stored is left out on reading.
std::string serialize(const Answers& answers, std::span<const Prompt> prompts);
Answers parse_answers(std::string_view text, std::span<const Prompt> prompts);

}  // namespace shohin::gate
