#include "text/output_rules.h"

#include <algorithm>
#include <span>

#include "platform/fail.h"
#include "text/utf8.h"

namespace shohin {
namespace {

// This much whitespace is enough for indentation. Without a limit, a model that wants to say something that the schema
// forbids fills its reply with whitespace.
constexpr int kMaxSpace = 32;

Json literal(std::string_view text) { return {{"type", "const_string"}, {"value", text}}; }
Json pattern(std::string_view regex) { return {{"type", "regex"}, {"pattern", regex}}; }
Json any_text_but(std::string_view word) { return {{"type", "any_text"}, {"excludes", Json::array({word})}}; }
Json sequence(std::vector<Json> parts) { return {{"type", "sequence"}, {"elements", std::move(parts)}}; }
Json one_of(std::vector<Json> parts) { return {{"type", "or"}, {"elements", std::move(parts)}}; }

void require_short_pattern(std::string_view regex) {
  if (regex.size() <= OutputRules::kMaxPatternBytes) return;
  fail("a pattern has {} bytes; the limit is {}", regex.size(), OutputRules::kMaxPatternBytes);
}

// A $ref can point at any part of the document, so every part is checked as if it were a schema.
size_t check_patterns_and_count_references(const Json& part) {
  if (!part.is_structured()) return 0;
  if (member(part, "pattern").is_string()) require_short_pattern(part["pattern"].get_ref<const std::string&>());
  for (const auto& item : member(part, "patternProperties").items()) require_short_pattern(item.key());
  size_t references = part.contains("$ref") ? 1 : 0;
  for (const Json& inner : part) references += check_patterns_and_count_references(inner);
  return references;
}

Json by_schema(const Json& schema, CallForm form) {
  if (const size_t references = check_patterns_and_count_references(schema); references > OutputRules::kMaxReferences) {
    fail("a schema has {} $refs; the limit is {}", references, OutputRules::kMaxReferences);
  }
  return {{"type", "json_schema"},
          {"json_schema", schema},
          {"style", form == CallForm::kXml ? "qwen_xml" : "json"},
          {"max_whitespace_cnt", form == CallForm::kXml ? 4 : kMaxSpace}};
}

// XGrammar ignores some JSON Schema keywords, so a strict schema that uses one has to be rejected.
void require_enforceable(const Json& schema, std::string_view owner) {
  if (!schema.is_object()) return;
  const auto refuse = [&](bool used, std::string_view keyword) {
    if (used) fail("{} is strict and uses {}, which cannot be enforced; remove one of the two", owner, keyword);
  };
  for (const char* keyword : {"not", "if", "contains", "dependentRequired", "dependentSchemas"}) {
    refuse(schema.contains(keyword), keyword);
  }
  refuse(member(schema, "uniqueItems") == true, "uniqueItems");
  refuse(schema.contains("multipleOf") && member(schema, "type") != "integer", "multipleOf on a number");
  refuse(member(schema, "allOf").size() > 1, "allOf with several parts");
  refuse(schema.contains("$ref") && !to_text(schema["$ref"]).starts_with("\"#"), "a $ref to another document");
  for (const char* one : {"items", "additionalProperties"}) require_enforceable(member(schema, one), owner);
  for (const char* many :
       {"properties", "patternProperties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems"}) {
    for (const Json& part : member(schema, many)) require_enforceable(part, owner);
  }
}

// Accepts any well-formed arguments.
Json any_arguments(CallForm form) {
  if (form == CallForm::kJson) return by_schema({{"type", "object"}, {"additionalProperties", true}}, form);
  const Json parameter = sequence({literal("<parameter="), pattern("[^<>\\n]+>"), any_text_but("</parameter>"),
                                   literal("</parameter>"), pattern("\\n?")});
  return {{"type", "star"}, {"content", parameter}};
}

// The text before a call's name, between the name and the arguments, and after the arguments.
struct CallMarkup {
  std::string_view before;
  std::string_view between;
  std::string_view after;
};

CallMarkup markup_of(CallForm form) {
  if (form == CallForm::kXml) return {"\n<function=", ">\n", "</function>\n"};
  return {"\n{\"name\": \"", "\", \"arguments\": ", "}\n"};
}

// One alternative of a grammar. No branch's `start` may be a prefix of another's.
struct Branch {
  std::string start;
  Json rest;
};

// Returns the length in bytes of the common prefix, rounded down to whole UTF-8 characters.
size_t shared_bytes(std::string_view a, std::string_view b) {
  auto length = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  while (length > 0 && length < a.size() && utf8::is_continuation(a[length])) --length;
  return length;
}

// Accepts the same text as one_of(), but merges the common prefixes of the sorted branches into a trie. Otherwise
// XGrammar would track every branch separately until the tool names diverge, and compute a mask for each.
Json as_tree(std::span<Branch> sorted, size_t done) {
  const std::string& start = sorted.front().start;
  if (sorted.size() == 1) return sequence({literal(start.substr(done)), std::move(sorted.front().rest)});
  const size_t shared = shared_bytes(start, sorted.back().start);
  std::vector<Json> choices;
  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto parts_here = [&](const Branch& other) { return shared_bytes(first->start, other.start) == shared; };
    const auto end = std::find_if(first + 1, sorted.end(), parts_here);
    choices.push_back(as_tree({first, end}, shared));
    first = end;
  }
  return sequence({literal(start.substr(done, shared - done)), one_of(std::move(choices))});
}

// Builds the grammar of one tool call. Enforcing a schema also fixes the order of the arguments, so it is done only if
// the tool is strict or a call is required.
Json call(const OutputRules& rules, CallForm form) {
  const auto [before, between, after] = markup_of(form);
  std::vector<Branch> enforced;
  std::vector<Json> loose_names;
  for (const Tool& tool : rules.tools) {
    if (!rules.only_tools.empty() && std::ranges::count(rules.only_tools, tool.name) == 0) continue;
    if (tool.strict) require_enforceable(tool.parameters, "the tool " + tool.name);
    if (!tool.strict && rules.calls != OutputRules::Calls::kRequired) {
      loose_names.push_back(literal(tool.name));
      continue;
    }
    Json schema = tool.parameters.empty() ? Json{{"additionalProperties", false}} : tool.parameters;
    if (!schema.contains("type") && !schema.contains("$ref")) schema["type"] = "object";
    enforced.push_back(
        {fmt::format("{}{}{}", before, tool.name, between), sequence({by_schema(schema, form), literal(after)})});
  }
  std::ranges::sort(enforced, {}, &Branch::start);
  std::vector<Json> bodies;
  if (!enforced.empty()) bodies.push_back(as_tree(enforced, 0));
  if (!loose_names.empty()) {
    bodies.push_back(sequence(
        {literal(before), one_of(std::move(loose_names)), literal(between), any_arguments(form), literal(after)}));
  }
  return {{"type", "tag"}, {"begin", kCallOpen}, {"content", one_of(std::move(bodies))}, {"end", kCallClose}};
}

Json content(const OutputRules& rules) {
  // Regex is XGrammar's extension to GBNF. Its patterns need a size limit like those in a schema.
  if (rules.grammar.find("Regex") != std::string::npos && rules.grammar.size() > 4 * OutputRules::kMaxPatternBytes) {
    fail("a grammar that uses Regex has a limit of {} bytes", 4 * OutputRules::kMaxPatternBytes);
  }
  if (!rules.grammar.empty()) return {{"type", "grammar"}, {"grammar", rules.grammar}};
  if (rules.schema.is_null()) return {};
  if (rules.strict_schema) require_enforceable(rules.schema, "the response format");
  return by_schema(rules.schema, CallForm::kJson);
}

Json answer(const OutputRules& rules, CallForm form) {
  Json text = content(rules);
  if (!rules.may_call()) return text.is_null() && !rules.tools.empty() ? any_text_but(kCallOpen) : text;
  Json calls = {{"tags", Json::array({call(rules, form)})}, {"stop_after_first", !rules.parallel_calls}};
  const bool required = rules.calls == OutputRules::Calls::kRequired;
  if (!required && text.is_null()) {
    calls.update({{"type", "triggered_tags"}, {"triggers", Json::array({kCallOpen})}});
    return calls;
  }
  calls.update({{"type", "tags_with_separator"}, {"separator", "\n"}, {"at_least_one", true}});
  return required ? calls : one_of({std::move(calls), std::move(text)});
}

void require_small(const OutputRules& rules) {
  size_t bytes = rules.grammar.size() + to_text(rules.schema).size();
  for (const Tool& tool : rules.tools) {
    if (tool.strict || rules.calls == OutputRules::Calls::kRequired) bytes += to_text(tool.parameters).size();
  }
  if (bytes > OutputRules::kMaxSchemaBytes) {
    fail("the schemas and the grammar to enforce have {} bytes; the limit is {}", bytes, OutputRules::kMaxSchemaBytes);
  }
}

}  // namespace

Json structural_tag(const OutputRules& rules, CallForm form) {
  require_small(rules);
  Json format = answer(rules, form);
  return format.is_null() ? format : Json{{"type", "structural_tag"}, {"format", std::move(format)}};
}

}  // namespace shohin
