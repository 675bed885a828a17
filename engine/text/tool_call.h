#pragma once

#include <span>
#include <string>

#include "text/json.h"

namespace shohin {

constexpr std::string_view kCallOpen = "<tool_call>";
constexpr std::string_view kCallClose = "</tool_call>";

// The syntax between those tags. kJson is {"name": "f", "arguments": {"p": 1}}, and kXml is
// <function=f><parameter=p>1</parameter></function>.
enum class CallForm : uint8_t { kJson, kXml };

struct Tool {
  std::string name;
  Json parameters;  // A JSON schema, or null.
  bool strict = false;
};

struct ToolCall {
  std::string name;
  std::string arguments;  // A serialized JSON object.

  bool operator==(const ToolCall&) const = default;
};

struct CallReading {
  // kInsideValue means that the text ends inside a string, so the closing tag that follows is part of that string.
  enum class Status : uint8_t { kComplete, kInsideValue, kMalformed };

  Status status = Status::kMalformed;
  ToolCall call;
};

// Parses a call in either form. XML values have no types, so they are converted according to the tool's schema.
CallReading read_call(std::string_view body, std::span<const Tool> tools);

}  // namespace shohin
