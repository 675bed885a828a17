#pragma once

#include <span>

#include "text/chat.h"

// The JSON format of messages in OpenAI's chat completions API, which is also the format that chat templates read.
namespace shohin {

// Parses the `messages` field of a request. An error names the message, as in "messages[2]: it has no role".
std::vector<ChatMessage> read_openai_messages(const Json& messages);

// Writes the form that templates expect, in which content is one string and a tool call's arguments are an object.
Json write_openai_messages(std::span<const ChatMessage> messages);

}  // namespace shohin
