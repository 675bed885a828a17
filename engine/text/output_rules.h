#pragma once

#include <vector>

#include "text/tool_call.h"

namespace shohin {

// The constraints that a request puts on the answer, which is everything after the reasoning.
struct OutputRules {
  static constexpr size_t kMaxTools = 512;
  static constexpr size_t kMaxSchemaBytes = size_t{256} << 10;  // For all enforced schemas and the grammar together.
  // XGrammar processes patterns and references recursively, so these two limits prevent a stack overflow.
  static constexpr size_t kMaxPatternBytes = 1024;
  static constexpr size_t kMaxReferences = 1024;

  enum class Calls : uint8_t { kAuto, kNone, kRequired };

  std::vector<Tool> tools;
  Calls calls = Calls::kAuto;
  std::vector<std::string> only_tools;  // If this is not empty, only these tools may be called.
  bool parallel_calls = true;
  Json schema;  // A JSON schema for the content, or null.
  bool strict_schema = false;
  std::string grammar;  // A GBNF grammar for the content.

  bool may_call() const { return !tools.empty() && calls != Calls::kNone; }
};

// Converts the rules to an XGrammar structural tag. Returns null if they allow any output.
Json structural_tag(const OutputRules& rules, CallForm form);

}  // namespace shohin
