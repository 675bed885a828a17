#pragma once

#include <span>
#include <string>

#include "text/json.h"

namespace shohin {

constexpr std::string_view kCallOpen = "<tool_call>";
constexpr std::string_view kCallClose = "</tool_call>";

// What stands between those tags: {"name": "f", "arguments": {"p": 1}}, or <function=f><parameter=p>1</parameter>...
enum class CallForm : uint8_t { kJson, kXml };

struct Tool {
  std::string name;
  Json parameters;  // A JSON schema, or null.
  bool strict = false;
};

struct ToolCall {
  std::string name;
  std::string arguments;  // A JSON object.

  bool operator==(const ToolCall&) const = default;
};

struct CallReading {
  // kInsideValue: the text ends within a string, so the closing tag after it is part of that string.
  enum class Status : uint8_t { kComplete, kInsideValue, kMalformed };

  Status status = Status::kMalformed;
  ToolCall call;
};

// Reads either form. XML has no types, so its values take theirs from the tool's schema.
CallReading read_call(std::string_view body, std::span<const Tool> tools);

}  // namespace shohin
