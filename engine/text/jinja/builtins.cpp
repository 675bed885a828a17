#include "text/jinja/builtins.h"

#include <utf8proc.h>

#include <map>

#include "platform/fail.h"
#include "text/jinja/operations.h"

namespace shohin::jinja {
namespace {

using Table = std::map<std::string_view, Builtin>;
using Subject = const Value&;
using Given = const Arguments&;

constexpr int64_t kMaxRange = 100000;
constexpr int64_t kMaxIndent = 16;
constexpr size_t kMaxStrippedBytes = 1024;

const MarkedText& string_of(Subject value) {
  if (value.string() == nullptr) value.refuse("used as a string");
  return *value.string();
}

// Matches Python's str.isspace.
bool is_space(std::string_view character) {
  int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), static_cast<utf8proc_ssize_t>(character.size()),
                   &code);
  const utf8proc_property_t* property = utf8proc_get_property(code);
  const auto direction = property->bidi_class;
  return property->category == UTF8PROC_CATEGORY_ZS || direction == UTF8PROC_BIDI_CLASS_WS ||
         direction == UTF8PROC_BIDI_CLASS_B || direction == UTF8PROC_BIDI_CLASS_S;
}

Value strip(const MarkedText& marked, Subject characters, bool front, bool back) {
  const std::string_view text = marked.text();
  const bool spaces = characters.is_undefined() || characters.is_none();
  if (characters.string() != nullptr && characters.string()->size() > kMaxStrippedBytes)
    fail("the characters to strip have more than the limit of {} bytes", kMaxStrippedBytes);
  size_t first = text.size();
  size_t end = 0;
  for (size_t at = 0; at < text.size(); at = end_of_character(text, at)) {
    const std::string_view character = text.substr(at, end_of_character(text, at) - at);
    if (spaces ? is_space(character) : string_of(characters).text().find(character) != std::string::npos) continue;
    first = std::min(first, at);
    end = at + character.size();
  }
  if (first >= end) return Value(MarkedText());
  return Value(marked.part(front ? first : 0, (back ? end : text.size()) - (front ? first : 0)));
}

Value split_at(const MarkedText& marked, const std::string& separator, int64_t max_splits) {
  if (separator.empty()) fail("the separator is empty");
  List parts;
  size_t start = 0;
  for (; max_splits != 0; max_splits -= max_splits > 0 ? 1 : 0) {
    const size_t at = find_text(marked.text(), separator, start);
    if (at == std::string::npos) break;
    parts.emplace_back(marked.part(start, at - start));
    require_size(parts.size() * sizeof(Value));
    start = at + separator.size();
  }
  parts.emplace_back(marked.part(start, std::string::npos));
  return Value(std::move(parts));
}

Value join(Subject items, const MarkedText& separator) {
  MarkedText joined;
  bool first = true;
  for (const Value& item : elements_of(items)) {
    if (!std::exchange(first, false)) joined += separator;
    require_size((joined += to_text(item)).size());
  }
  return Value(std::move(joined));
}

Value replace(Subject text, Given given) {
  return join(
      split_at(to_text(text), string_of(given.get(0, "old")).text(), given.get(2, "count").integer().value_or(-1)),
      string_of(given.get(1, "new")));
}

Value items(Subject value, Given /*given*/) {
  if (value.is_undefined()) return Value(List());
  if (value.mapping() == nullptr) value.refuse("taken as a mapping");
  List pairs;
  for (const auto& [name, member] : *value.mapping()) pairs.emplace_back(List{Value(MarkedText(name, true)), member});
  return Value(std::move(pairs));
}

Value json(Subject value, Given given) {
  if (!given.positional.empty() || given.named.size() != (given.get(0, "indent").is_undefined() ? 0U : 1U)) {
    fail("tojson supports no argument but indent=");
  }
  const auto indent = given.get(0, "indent").integer();
  if (indent && (*indent < 0 || *indent > kMaxIndent)) fail("tojson's indent must be from 0 to {}", kMaxIndent);
  return Value(to_json(value, indent ? std::optional(static_cast<size_t>(*indent)) : std::nullopt));
}

Value or_default(Subject value, Given given) {
  const bool missing = value.is_undefined() || (given.get(1, "boolean").truthy() && !value.truthy());
  return missing ? given.get(0, "default_value") : value;
}

Value is_collection(Subject v, Given /*given*/) {
  return Value(v.is_undefined() || v.string() != nullptr || v.list() != nullptr || v.mapping() != nullptr);
}

Value range(Given given) {
  std::vector<int64_t> bounds;
  for (const Value& bound : given.positional) {
    const int64_t number = bound.integer().value_or(INT64_MAX);
    if (number < -kMaxRange || number > kMaxRange) fail("range takes integers up to {}", kMaxRange);
    bounds.push_back(number);
  }
  if (bounds.size() == 1) bounds.insert(bounds.begin(), 0);
  if (bounds.size() == 2) bounds.push_back(1);
  if (bounds.size() != 3 || bounds[2] == 0) fail("range takes one to three integers, and no step of zero");
  List numbers;
  for (int64_t i = bounds[0]; bounds[2] > 0 ? i < bounds[1] : i > bounds[1]; i += bounds[2]) numbers.emplace_back(i);
  return Value(std::move(numbers));
}

Builtin find_in(const Table& table, std::string_view name) {
  const auto found = table.find(name);
  return found != table.end() ? found->second : nullptr;
}

}  // namespace

Builtin find_filter(std::string_view name) {
  static const Table kFilters = {
      {"default", or_default},
      {"first", [](Subject v, Given) { return subscript(Value(elements_of(v)), Value(int64_t{0})); }},
      {"items", items},
      {"join", [](Subject v, Given given) { return join(v, to_text(given.get(0, "d"))); }},
      {"last", [](Subject v, Given) { return subscript(Value(elements_of(v)), Value(int64_t{-1})); }},
      {"length", [](Subject v, Given) { return Value::of_count(length_of(v)); }},
      {"list", [](Subject v, Given) { return Value(elements_of(v)); }},
      {"replace", replace},
      {"safe", [](Subject v, Given) { return Value(to_text(v)); }},
      {"string", [](Subject v, Given) { return Value(to_text(v)); }},
      {"tojson", json},
      {"trim", [](Subject v, Given given) { return strip(to_text(v), given.get(0, "chars"), true, true); }}};
  return find_in(kFilters, name);
}

Builtin find_test(std::string_view name) {
  static const Table kTests = {{"boolean", [](Subject v, Given) { return Value(v.boolean() != nullptr); }},
                               {"defined", [](Subject v, Given) { return Value(!v.is_undefined()); }},
                               {"false", [](Subject v, Given) { return Value(v.boolean() != nullptr && !v.truthy()); }},
                               {"iterable", is_collection},
                               {"mapping", [](Subject v, Given) { return Value(v.mapping() != nullptr); }},
                               {"none", [](Subject v, Given) { return Value(v.is_none()); }},
                               {"number", [](Subject v, Given) { return Value(v.number().has_value()); }},
                               {"sequence", is_collection},
                               {"string", [](Subject v, Given) { return Value(v.string() != nullptr); }},
                               {"true", [](Subject v, Given) { return Value(v.boolean() != nullptr && v.truthy()); }},
                               {"undefined", [](Subject v, Given) { return Value(v.is_undefined()); }}};
  return find_in(kTests, name);
}

Builtin find_method(std::string_view name) {
  static const Table kMethods = {
      {"endswith",
       [](Subject v, Given g) { return Value(string_of(v).text().ends_with(string_of(g.get(0, "suffix")).text())); }},
      {"get",
       [](Subject v, Given given) {
         if (v.mapping() == nullptr) v.refuse("taken as a mapping");
         Value found = subscript(v, given.get(0, "key"));
         if (!found.is_undefined()) return found;
         return given.positional.size() > 1 ? given.positional[1] : Value(nullptr);
       }},
      {"items", items},
      {"lstrip", [](Subject v, Given given) { return strip(string_of(v), given.get(0, "chars"), true, false); }},
      {"replace", replace},
      {"rstrip", [](Subject v, Given given) { return strip(string_of(v), given.get(0, "chars"), false, true); }},
      {"split",
       [](Subject v, Given g) {
         return split_at(string_of(v), string_of(g.get(0, "sep")).text(), g.get(1, "maxsplit").integer().value_or(-1));
       }},
      {"startswith",
       [](Subject v, Given g) { return Value(string_of(v).text().starts_with(string_of(g.get(0, "prefix")).text())); }},
      {"strip", [](Subject v, Given given) { return strip(string_of(v), given.get(0, "chars"), true, true); }}};
  return find_in(kMethods, name);
}

Members global_functions() {
  const Function make_namespace = [](Given given) {
    return Value(Value::Namespace{std::make_shared<Members>(*Value(given.named).mapping())});
  };
  const Function raise = [](Given given) -> Value { fail("{}", to_text(given.get(0, "message")).text()); };
  return {{"namespace", Value(make_namespace)}, {"range", Value(Function(range))}, {"raise_exception", Value(raise)}};
}

}  // namespace shohin::jinja
