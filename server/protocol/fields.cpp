#include "server/protocol/fields.h"

#include <cmath>

namespace shohin::server {

Fields::Fields(const Json& object, std::string path) : object_(object), path_(std::move(path)) {
  if (object.is_object() || object.is_null()) return;
  throw ApiError(400, fmt::format("{} must be a JSON object", path_.empty() ? "the body" : path_), "invalid_type",
                 path_);
}

void Fields::refuse(const std::string& name, std::string_view complaint) const {
  throw ApiError(400, fmt::format("{} {}", path_to(name), complaint), "invalid_value", path_to(name));
}

void Fields::refuse_unread() const {
  for (const auto& item : object_.items()) {
    if (!read_.contains(item.key())) refuse(item.key(), "is not a known field");
  }
}

const Json& Fields::any(const std::string& name) const {
  read_.insert(name);
  return member(object_, name);
}

std::optional<bool> Fields::flag(const std::string& name) const {
  const Json& value = any(name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) refuse(name, "must be true or false");
  return value.get<bool>();
}

std::optional<double> Fields::number(const std::string& name, double min_value, double max_value) const {
  const Json& value = any(name);
  if (value.is_null()) return std::nullopt;
  const double given = value.is_number() ? value.get<double>() : NAN;
  if (std::isnan(given) || given < min_value || given > max_value)
    refuse(name, fmt::format("must be a number from {} to {}", min_value, max_value));
  return given;
}

std::optional<int64_t> Fields::integer(const std::string& name, int64_t min_value, int64_t max_value) const {
  const Json& value = any(name);
  if (value.is_null()) return std::nullopt;
  const double real = value.is_number() ? value.get<double>() : NAN;
  // Integers are not checked as doubles, because the largest ones would round up to 2^63, which does not fit.
  const bool whole = value.is_number_unsigned()
                         ? value.get<uint64_t>() <= INT64_MAX
                         : value.is_number_integer() || (real == std::floor(real) && std::abs(real) < 0x1p63);
  if (whole && value.get<int64_t>() >= min_value && value.get<int64_t>() <= max_value) return value.get<int64_t>();
  refuse(name, max_value == INT64_MAX ? fmt::format("must be a whole number from {} up", min_value)
                                      : fmt::format("must be a whole number from {} to {}", min_value, max_value));
}

std::optional<std::string> Fields::text(const std::string& name) const {
  const Json& value = any(name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) refuse(name, "must be a string");
  return value.get<std::string>();
}

std::string Fields::required_text(const std::string& name) const {
  if (any(name).is_null()) refuse(name, "is missing");
  return text(name).value();
}

std::vector<Fields> Fields::objects(const std::string& name, size_t max_value) const {
  const Json& list = any(name);
  if (!list.is_null() && !list.is_array()) refuse(name, "must be a list");
  if (list.size() > max_value) refuse(name, fmt::format("has {} entries; the limit is {}", list.size(), max_value));
  std::vector<Fields> entries;
  entries.reserve(list.size());
  for (const Json& entry : list) entries.emplace_back(entry, fmt::format("{}[{}]", path_to(name), entries.size()));
  return entries;
}

std::vector<Token> Fields::tokens(const std::string& name, const Json& list, size_t vocab_size) const {
  const auto is_token = [&](const Json& id) { return id.is_number_unsigned() && id.get<size_t>() < vocab_size; };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_token)) {
    refuse(name, fmt::format("must hold token ids from 0 to {}", vocab_size - 1));
  }
  return list.get<std::vector<Token>>();
}

}  // namespace shohin::server
