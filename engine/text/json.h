#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

namespace shohin {

// Objects keep the order of their keys, because a different order would render a different prompt.
using Json = nlohmann::ordered_json;

struct JsonLimits {
  size_t depth = 64;      // Copying and printing are recursive.
  size_t members = 1024;  // Per object, since looking up a key takes linear time.
  size_t values = size_t{1} << 20;
};

// Parses untrusted text. Error messages are worded to follow a name, as in "the body: it is not valid JSON".
Json parse_json(std::string_view text, const JsonLimits& limits = {});
std::optional<Json> try_parse_json(std::string_view text, const JsonLimits& limits = {});
// Requires an object, and starts its error messages with `name`.
Json parse_json_object(std::string_view name, std::string_view text);

// Serializes to one line. Invalid UTF-8 becomes U+FFFD.
std::string to_text(const Json& json);

// Returns null if the member is absent or `object` is not an object.
const Json& member(const Json& object, const std::string& name);
// Returns an empty string unless the member is a string.
std::string text_member(const Json& object, const std::string& name);

}  // namespace shohin
