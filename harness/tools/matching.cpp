#include "harness/tools/matching.h"

#include <algorithm>

#include "platform/fail.h"
#include "platform/strings.h"
#include "text/text_stream.h"

namespace shohin::tools {
namespace {

template <class Predicate>
bool any_item(const Json& list, const Predicate& holds) {
  return std::any_of(list.begin(), list.end(), holds);
}

bool may_be_left_out(const Json& allowed) { return any_item(allowed, means_left_out); }

std::string type_of(const Json& value) { return value.is_number_integer() ? "integer" : value.type_name(); }

Json normalized(const Json& value) {
  if (!value.is_string()) return value;
  std::string text = lowercase(value.get<std::string>());
  std::erase_if(text, [](char c) { return std::string_view(" ,./-_*^").find(c) != std::string_view::npos; });
  std::ranges::replace(text, '\'', '"');
  return text;
}

// In an expected object each key again has a list of allowed values.
bool object_matches(const Json& value, const Json& expected) {
  if (!value.is_object() || !expected.is_object()) return false;
  for (const auto& item : value.items()) {
    if (!any_item(member(expected, item.key()),
                  [&](const Json& one) { return normalized(one) == normalized(item.value()); }))
      return false;
  }
  auto items = expected.items();  // Before version 3.11 it cannot be const.
  return std::all_of(items.begin(), items.end(),
                     [&](const auto& item) { return value.contains(item.key()) || may_be_left_out(item.value()); });
}

bool value_matches(const Json& value, const Json& expected) {
  if (value.is_object()) return object_matches(value, expected);
  if (!value.is_array()) return normalized(value) == normalized(expected);
  if (means_left_out(expected)) return value.empty();
  return expected.is_array() &&
         std::equal(value.begin(), value.end(), expected.begin(), expected.end(), [](const Json& a, const Json& b) {
           return a.is_object() ? object_matches(a, b) : normalized(a) == normalized(b);
         });
}

bool argument_matches(const Json& value, const Json& schema, const Json& allowed) {
  const std::string declared = text_member(schema, "type");
  const auto first = std::find_if_not(allowed.begin(), allowed.end(), means_left_out);
  const bool is_declared = type_of(value) == declared || (declared == "number" && value.is_number());
  // In BFCL, an expected value of a different type than the declared one is a variable's name, and must match exactly.
  if (first != allowed.end() && type_of(*first) != declared) {
    return (is_declared || type_of(value) == type_of(*first)) &&
           any_item(allowed, [&](const Json& one) { return one == value; });
  }
  const auto is_odd_item = [&](const Json& item) {
    const auto shows_its_type = [&](const Json& list) {
      return list.is_array() && !list.empty() && type_of(list[0]) == type_of(item);
    };
    return type_of(item) != text_member(member(schema, "items"), "type") && !any_item(allowed, shows_its_type);
  };
  return is_declared && !(value.is_array() && any_item(value, is_odd_item)) &&
         any_item(allowed, [&](const Json& one) { return value_matches(value, one); });
}

std::string describe_mismatch(const Answer::Call& call, const Json& expected, const Json& tools) {
  const std::string& name = expected.begin().key();
  if (call.name != name) return fmt::format("called {} and not {}", call.name, name);
  const auto tool =
      std::find_if(tools.begin(), tools.end(), [&](const Json& one) { return one["function"]["name"] == name; });
  if (tool == tools.end()) return fmt::format("the answer names {}, which the case does not offer", name);
  const Json& schema = member((*tool)["function"], "parameters");
  const Json arguments = try_parse_json(call.arguments).value_or(Json::object());
  for (const Json& required : member(schema, "required")) {
    if (required.is_string() && !arguments.contains(required))
      return fmt::format("{} lacks {}", name, required.get<std::string>());
  }
  for (const auto& item : expected.front().items()) {
    if (!arguments.contains(item.key()) && !may_be_left_out(item.value()))
      return fmt::format("{} lacks {}", name, item.key());
  }
  for (const auto& item : arguments.items()) {
    const Json& property = member(member(schema, "properties"), item.key());
    const Json& allowed = member(expected.front(), item.key());
    if (property.is_null() || allowed.is_null())
      return fmt::format("{} was given {}, which was not asked for", name, item.key());
    if (!argument_matches(item.value(), property, allowed)) {
      return fmt::format("{}'s {} is {}, not one of {}", name, item.key(), excerpt(to_text(item.value()), 80),
                         excerpt(to_text(allowed), 80));
    }
  }
  return "";
}

}  // namespace

Match match_calls(const std::vector<Answer::Call>& calls, const Json& expected, const Json& tools) {
  if (calls.size() != expected.size())
    return {fmt::format("made {} calls where {} were expected", calls.size(), expected.size())};
  Match match{.expected = std::vector<size_t>(calls.size(), SIZE_MAX)};
  for (size_t wanted = 0; wanted < expected.size(); ++wanted) {
    std::string nearest;
    size_t call = 0;
    for (; call < calls.size(); ++call) {
      if (match.expected[call] != SIZE_MAX) continue;
      const std::string complaint = describe_mismatch(calls[call], expected[wanted], tools);
      if (complaint.empty()) break;
      if (nearest.empty() || expected[wanted].contains(calls[call].name)) nearest = complaint;
    }
    if (call == calls.size()) return {nearest};
    match.expected[call] = wanted;
  }
  return match;
}

}  // namespace shohin::tools
