#include "text/jinja/value.h"

#include <array>
#include <nlohmann/json.hpp>

#include "platform/fail.h"
#include "text/text_stream.h"

namespace shohin::jinja {
namespace {

constexpr size_t kMaxShownNameBytes = 80;

// This is signed because a template's constants may be freed on a different thread from the one that parsed them.
thread_local ptrdiff_t live_bytes = 0;

template <class T>
std::shared_ptr<const T> counted(T content, size_t bytes) {
  const auto cost = static_cast<ptrdiff_t>(sizeof(T) + bytes);
  if (live_bytes + cost > static_cast<ptrdiff_t>(kMaxLiveBytes))
    fail("its values together take more than the limit of {} bytes", kMaxLiveBytes);
  const T* made = new T(std::move(content));
  live_bytes += cost;
  return {made, [cost](const T* freed) {
            live_bytes -= cost;
            delete freed;
          }};
}

}  // namespace

void require_size(size_t bytes) {
  if (bytes > kMaxValueBytes) fail("a value or the output is larger than the limit of {} bytes", kMaxValueBytes);
}

const Value* find_member(const Members& members, std::string_view name) {
  const auto found = std::find_if(members.begin(), members.end(), [name](const auto& m) { return m.first == name; });
  return found != members.end() ? &found->second : nullptr;
}

void set_member(Members& members, std::string_view name, Value value) {
  const auto found = std::find_if(members.begin(), members.end(), [name](const auto& m) { return m.first == name; });
  (found != members.end() ? *found : members.emplace_back(name, Value())).second = std::move(value);
}

Value Arguments::get(size_t index, std::string_view name) const {
  if (index < positional.size()) return positional[index];
  const Value* found = find_member(named, name);
  return found != nullptr ? *found : Value(Value::Undefined{std::string(name)});
}

// The name is used only in error messages. It is shortened because it can be any string and is copied with the value.
Value::Value(const Undefined& undefined) : data_(Undefined{excerpt(undefined.name, kMaxShownNameBytes)}) {}

Value::Value(MarkedText text) : bytes_(text.size()) {
  require_size(bytes_);
  data_ = counted(std::move(text), 2 * bytes_);  // MarkedText stores one flag per byte.
}

Value::Value(List items) {
  for (const Value& item : items) hold(item, 0);
  const size_t own_bytes = items.capacity() * sizeof(Value);
  data_ = counted(std::move(items), own_bytes);
}

Value::Value(Members members) {
  size_t own_bytes = members.capacity() * sizeof(Members::value_type);
  for (const auto& [name, member] : members) {
    hold(member, name.size());
    own_bytes += name.size();
  }
  data_ = counted(std::move(members), own_bytes);
}

// A namespace is given the maximum depth, so that no container accepts it and it can never contain itself.
Value::Value(Namespace space) : data_(std::move(space)), depth_(kMaxValueDepth) {}

void Value::hold(const Value& part, size_t extra_bytes) {
  bytes_ += sizeof(Value) + part.bytes_ + extra_bytes;
  depth_ = std::max(depth_, part.depth_ + 1);
  require_size(bytes_);
  if (depth_ > kMaxValueDepth)
    fail("a value holds a namespace, or is nested deeper than the limit of {}", kMaxValueDepth);
}

Value Value::from_json(const nlohmann::ordered_json& json, size_t depth) {
  if (depth > kMaxValueDepth) fail("a value is nested deeper than the limit of {}", kMaxValueDepth);
  if (json.is_string()) return Value(MarkedText(json.get_ref<const std::string&>(), true));
  if (json.is_boolean()) return Value(json.get<bool>());
  if (json.is_number_float() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    return Value(json.get<double>());
  if (json.is_number()) return Value(json.get<int64_t>());
  if (json.is_array()) {
    List items;
    items.reserve(json.size());
    for (const auto& item : json) items.push_back(from_json(item, depth + 1));
    return Value(std::move(items));
  }
  if (!json.is_object()) return Value(nullptr);
  Members members;
  for (const auto& [name, member] : json.items()) members.emplace_back(name, from_json(member, depth + 1));
  return Value(std::move(members));
}

std::optional<int64_t> Value::integer() const {
  if (const bool* flag = boolean()) return *flag ? 1 : 0;
  const auto* whole = std::get_if<int64_t>(&data_);
  return whole != nullptr ? std::optional(*whole) : std::nullopt;
}

std::optional<double> Value::number() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&data_);
  return real != nullptr ? std::optional(*real) : std::nullopt;
}

bool Value::truthy() const {
  if (number()) return number() != 0;
  if (string() != nullptr) return !string()->text().empty();
  if (list() != nullptr) return !list()->empty();
  if (mapping() != nullptr) return !mapping()->empty();
  return !is_undefined() && !is_none();
}

bool Value::operator==(const Value& other) const {
  if (integer() && other.integer()) return integer() == other.integer();
  if (number() || other.number()) return number() == other.number();
  if (data_.index() != other.data_.index()) return false;
  if (string() != nullptr) return string()->text() == other.string()->text();
  if (list() != nullptr) return *list() == *other.list();
  if (mapping() == nullptr) return is_undefined() || is_none();
  return mapping()->size() == other.mapping()->size() &&
         std::all_of(mapping()->begin(), mapping()->end(), [&](const auto& member) {
           const Value* twin = find_member(*other.mapping(), member.first);
           return twin != nullptr && *twin == member.second;
         });
}

void Value::refuse(std::string_view what) const {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"", "none", "a boolean", "an integer", "a float", "a string", "a list", "a mapping", "a namespace", "a macro"});
  if (const auto* undefined = std::get_if<Undefined>(&data_))
    fail("'{}' is undefined, and cannot be {}", undefined->name, what);
  fail("{} cannot be {}", kTypes.at(data_.index()), what);
}

}  // namespace shohin::jinja
