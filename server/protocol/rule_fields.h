#pragma once

#include "server/protocol/fields.h"
#include "text/output_rules.h"

namespace shohin::server {

constexpr size_t kMaxToolNameBytes = 128;

// Parses response_format, json_schema and grammar.
OutputRules read_content_rules(const Fields& request);
// Parses those, and also tools, tool_choice and parallel_tool_calls.
OutputRules read_chat_rules(const Fields& request);

}  // namespace shohin::server
