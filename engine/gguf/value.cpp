#include "gguf/value.h"

#include <fmt/format.h>

#include <array>

namespace shohin::gguf {
namespace {

constexpr size_t kMaxArrayLength = size_t{1} << 22;
constexpr size_t kMaxArrayDepth = 4;
constexpr size_t kMaxKeyBytes = 1024;

struct ValueTypeInfo {
  std::string_view name;
  size_t bytes;
};
constexpr auto kValueTypes = std::to_array<ValueTypeInfo>({{"u8", 1},
                                                           {"i8", 1},
                                                           {"u16", 2},
                                                           {"i16", 2},
                                                           {"u32", 4},
                                                           {"i32", 4},
                                                           {"f32", 4},
                                                           {"bool", 1},
                                                           {"string", 0},
                                                           {"array", 0},
                                                           {"u64", 8},
                                                           {"i64", 8},
                                                           {"f64", 8}});

const ValueTypeInfo& info(ValueType type) { return kValueTypes.at(static_cast<size_t>(type)); }

ValueType read_type(Cursor& cursor, std::string_view key) {
  const auto id = cursor.number<uint32_t>();
  if (id >= kValueTypes.size()) fail("corrupt: key {} has the unknown value type {}", key, id);
  return static_cast<ValueType>(id);
}

size_t read_length(Cursor& cursor, std::string_view key) {
  const auto length = cursor.number<uint64_t>();
  if (length > kMaxArrayLength) fail("key {} claims {} elements; the limit is {}", key, length, kMaxArrayLength);
  return length;
}

void skip_values(Cursor& cursor, ValueType type, size_t count, size_t depth, std::string_view key) {
  if (type == ValueType::kString) {
    for (size_t i = 0; i < count; ++i) cursor.string();
  } else if (type == ValueType::kArray) {
    if (depth == kMaxArrayDepth) fail("key {} nests arrays deeper than the limit of {}", key, kMaxArrayDepth);
    for (size_t i = 0; i < count; ++i) {
      const ValueType element = read_type(cursor, key);
      skip_values(cursor, element, read_length(cursor, key), depth + 1, key);
    }
  } else {
    cursor.take(count * info(type).bytes);
  }
}

}  // namespace

Value Value::read(Cursor& cursor) {
  Value value;
  value.key_ = cursor.string();
  if (value.key_.size() > kMaxKeyBytes) {
    fail("corrupt: a key's name has {} bytes; the limit is {}", value.key_.size(), kMaxKeyBytes);
  }
  value.type_ = read_type(cursor, value.key_);
  value.is_array_ = value.type_ == ValueType::kArray;
  if (value.is_array_) {
    value.type_ = read_type(cursor, value.key_);
    value.count_ = read_length(cursor, value.key_);
  }
  const size_t start = cursor.position();
  skip_values(cursor, value.type_, value.count_, 1, value.key_);
  value.bytes_ = cursor.since(start);
  return value;
}

bool Value::holds_integers() const { return info(type_).bytes > 0 && !holds_reals(); }

void Value::require(bool matches, std::string_view expected) const {
  if (!matches) fail("key {} holds {}{}, not {}", key_, is_array_ ? "an array of " : "a ", info(type_).name, expected);
}

int64_t Value::integer_at(size_t index) const {
  const size_t width = info(type_).bytes;
  uint64_t bits = 0;
  std::memcpy(&bits, bytes_.data() + index * width, width);
  // Shifting up and back extends the sign of a signed type.
  const size_t spare = info(type_).name.starts_with('i') ? 64 - 8 * width : 0;
  return static_cast<int64_t>(bits << spare) >> spare;
}

int64_t Value::integer() const {
  require(!is_array_ && holds_integers(), "an integer");
  return integer_at(0);
}

double Value::real() const {
  require(!is_array_ && (holds_reals() || holds_integers()), "a number");
  if (type_ == ValueType::kF32) return load_unaligned<float>(bytes_.data());
  return type_ == ValueType::kF64 ? load_unaligned<double>(bytes_.data()) : static_cast<double>(integer_at(0));
}

std::string_view Value::string() const {
  require(is_string(), "a string");
  return Cursor(bytes_).string();
}

std::vector<int64_t> Value::integers() const {
  require(is_array_ && holds_integers(), "an array of integers");
  std::vector<int64_t> values(count_);
  for (size_t i = 0; i < count_; ++i) values[i] = integer_at(i);
  return values;
}

std::vector<std::string_view> Value::strings() const {
  require(is_array_ && type_ == ValueType::kString, "an array of strings");
  Cursor cursor(bytes_);
  std::vector<std::string_view> values(count_);
  for (std::string_view& value : values) value = cursor.string();
  return values;
}

std::string Value::summary() const {
  constexpr size_t kShortArray = 8;
  constexpr size_t kShortString = 80;
  if (is_array_) {
    if (!holds_integers() || count_ > kShortArray) return fmt::format("{}[{}]", info(type_).name, count_);
    const std::vector<int64_t> values = integers();
    return fmt::format("[{}]", fmt::join(values, ", "));
  }
  if (is_string()) {
    return string().size() <= kShortString ? std::string(string()) : fmt::format("string of {} bytes", string().size());
  }
  if (type_ == ValueType::kBool) return integer() != 0 ? "true" : "false";
  return holds_reals() ? fmt::format("{:g}", real()) : std::to_string(integer());
}

}  // namespace shohin::gguf
