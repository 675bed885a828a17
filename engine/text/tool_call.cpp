#include "text/tool_call.h"

#include <algorithm>
#include <set>

#include "platform/strings.h"

namespace shohin {
namespace {

using Status = CallReading::Status;

// Calls `visit` once for the schema and for each schema that it reaches through $ref, anyOf, oneOf or allOf.
template <class Visit>
void for_each_alternative(const Json& schema, const Json& root, const Visit& visit) {
  std::set<const Json*> seen;
  for (std::vector<const Json*> open = {&schema}; !open.empty();) {
    const Json& next = *open.back();
    open.pop_back();
    if (!seen.insert(&next).second) continue;
    visit(next);
    for (const char* list : {"anyOf", "oneOf", "allOf"}) {
      for (const Json& part : member(next, list)) open.push_back(&part);
    }
    const Json& reference = member(next, "$ref");
    if (!reference.is_string()) continue;
    const Json* target = &root;
    for (const std::string_view step : split(reference.get_ref<const std::string&>(), "#/")) {
      target = &member(*target, std::string(step));
    }
    open.push_back(target);
  }
}

// The types that a tool's schema allows for one parameter.
struct Expected {
  std::set<std::string> types;  // JSON Schema type names, with "integer" stored as "number" to match the JSON library.
  // Whether any string is allowed. If not, the value is trimmed, since the grammar allows whitespace around a
  // constrained string.
  bool any_string = false;

  Expected(const Json& parameters, const std::string& name) {
    for_each_alternative(parameters, parameters, [&](const Json& object) {
      const Json& property = member(member(object, "properties"), name);
      for_each_alternative(property.is_null() ? member(object, "additionalProperties") : property, parameters,
                           [this](const Json& schema) { add(schema); });
    });
  }

  void add(const Json& schema) {
    const auto has = [&](const char* keyword) { return schema.contains(keyword); };
    for (const Json& type : member(schema, "type")) {
      if (type.is_string()) types.insert(type == "integer" ? "number" : type.get<std::string>());
      any_string |=
          type == "string" && std::ranges::none_of(std::array{"enum", "const", "pattern", "format", "maxLength"}, has);
    }
    for (const Json& value : member(schema, "enum")) types.insert(value.type_name());
    if (has("const")) types.insert(schema["const"].type_name());
  }
};

// Converts the text of an XML parameter to the JSON value that the schema expects.
Json typed(std::string_view raw, const Expected& expected) {
  // The template writes a newline before and after each value.
  if (raw.starts_with('\n')) raw.remove_prefix(1);
  if (raw.ends_with('\n')) raw.remove_suffix(1);
  const std::string_view word = trim(raw);
  // Qwen3.5 writes booleans and null in Python's spelling.
  const auto parsed = try_parse_json(word == "True"    ? "true"
                                     : word == "False" ? "false"
                                     : word == "None"  ? "null"
                                                       : word);
  if (parsed && !parsed->is_string() &&
      (expected.types.contains(parsed->type_name()) || !expected.types.contains("string"))) {
    return *parsed;
  }
  return expected.any_string || expected.types.empty() ? raw : word;
}

void skip_space(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

// Consumes `open` and everything up to and including `close`, and returns the text between the two.
std::optional<std::string_view> take_between(std::string_view& text, std::string_view open, std::string_view close) {
  const size_t end = text.starts_with(open) ? text.find(close, open.size()) : std::string_view::npos;
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view inside = text.substr(open.size(), end - open.size());
  text.remove_prefix(end + close.size());
  return inside;
}

CallReading read_xml(std::string_view body, std::span<const Tool> tools) {
  const auto name = take_between(body, "<function=", ">");
  if (!name || trim(*name).empty()) return {};
  const auto tool = std::ranges::find(tools, trim(*name), &Tool::name);
  const Json no_schema;
  Json arguments = Json::object();
  for (skip_space(body); const auto key = take_between(body, "<parameter=", ">"); skip_space(body)) {
    const auto value = take_between(body, "", "</parameter>");
    if (!value) return {Status::kInsideValue};
    const std::string parameter(*key);
    arguments[parameter] = typed(*value, Expected(tool != tools.end() ? tool->parameters : no_schema, parameter));
  }
  if (trim(body) != "</function>") return {};
  return {Status::kComplete, {std::string(trim(*name)), to_text(arguments)}};
}

bool ends_inside_string(std::string_view json) {
  bool inside = false;
  for (size_t i = 0; i < json.size(); i += inside && json[i] == '\\' ? 2U : 1U) inside ^= json[i] == '"';
  return inside;
}

CallReading read_json(std::string_view body) {
  if (ends_inside_string(body)) return {Status::kInsideValue};
  const Json call = try_parse_json(body).value_or(Json());
  Json arguments = member(call, "arguments");
  if (arguments.is_string()) arguments = try_parse_json(arguments.get<std::string>()).value_or(false);
  if (arguments.is_null()) arguments = Json::object();
  if (trim(text_member(call, "name")).empty() || !arguments.is_object()) return {};
  return {Status::kComplete, {call["name"].get<std::string>(), to_text(arguments)}};
}

}  // namespace

CallReading read_call(std::string_view body, std::span<const Tool> tools) {
  skip_space(body);
  return body.starts_with('{') ? read_json(body) : read_xml(body, tools);
}

}  // namespace shohin
