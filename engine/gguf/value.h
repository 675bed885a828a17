#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gguf/cursor.h"
#include "gguf/types.h"

namespace shohin::gguf {

// One metadata entry, viewed in place. An accessor of the wrong type fails and names the key.
class Value {
 public:
  static Value read(Cursor& cursor);

  std::string_view key() const { return key_; }
  bool is_string() const { return !is_array_ && type_ == ValueType::kString; }
  bool is_array() const { return is_array_; }
  size_t count() const { return count_; }
  // The value as it lies in the file, without an array's type and count.
  Bytes bytes() const { return bytes_; }

  int64_t integer() const;  // Of any width, or a bool.
  double real() const;      // A float or an integer.
  std::string_view string() const;
  std::vector<int64_t> integers() const;
  std::vector<std::string_view> strings() const;
  // One line for people: long strings and arrays are given by their size.
  std::string summary() const;

 private:
  bool holds_integers() const;
  bool holds_reals() const { return type_ == ValueType::kF32 || type_ == ValueType::kF64; }
  int64_t integer_at(size_t index) const;
  void require(bool matches, std::string_view expected) const;

  std::string_view key_;
  ValueType type_ = ValueType::kU8;  // Of the elements, in an array.
  bool is_array_ = false;
  size_t count_ = 1;
  Bytes bytes_;
};

}  // namespace shohin::gguf
