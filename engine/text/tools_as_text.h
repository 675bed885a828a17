#pragma once

#include "text/chat.h"

namespace shohin {

// Lets a model use tools although its template has no support for them. The tools are described in the system message,
// and earlier tool calls and results become ordinary content, with calls in the JSON form. `messages` must not be
// empty.
std::vector<ChatMessage> with_tools_as_text(std::vector<ChatMessage> messages, const Json& tools);

}  // namespace shohin
