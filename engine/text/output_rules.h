#pragma once

#include <vector>

#include "text/tool_call.h"

namespace shohin {

// What a request demands of the answer, which is all that follows the reasoning.
struct OutputRules {
  static constexpr size_t kMaxTools = 512;
  static constexpr size_t kMaxSchemaBytes = size_t{256} << 10;  // All that are enforced, together with the grammar.
  // XGrammar follows both by recursion, which must not use up the stack.
  static constexpr size_t kMaxPatternBytes = 1024;
  static constexpr size_t kMaxReferences = 1024;

  enum class Calls : uint8_t { kAuto, kNone, kRequired };

  std::vector<Tool> tools;
  Calls calls = Calls::kAuto;
  std::vector<std::string> only_tools;  // If not empty, no other may be called.
  bool parallel_calls = true;
  Json schema;  // Of the content, or null.
  bool strict_schema = false;
  std::string grammar;  // Of the content, in GBNF.

  bool may_call() const { return !tools.empty() && calls != Calls::kNone; }
};

// The rules as one of XGrammar's structural tags, or null if they allow anything.
Json structural_tag(const OutputRules& rules, CallForm form);

}  // namespace shohin
