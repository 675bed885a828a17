#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gguf/cursor.h"
#include "gguf/types.h"

namespace shohin::gguf {

// A view of one metadata entry. An accessor for the wrong type throws an error that names the key.
class Value {
 public:
  static Value read(Cursor& cursor);

  std::string_view key() const { return key_; }
  bool is_string() const { return !is_array_ && type_ == ValueType::kString; }
  bool is_array() const { return is_array_; }
  size_t count() const { return count_; }
  // The value's raw bytes, without an array's element type and count.
  Bytes bytes() const { return bytes_; }

  int64_t integer() const;  // Accepts an integer of any width, or a bool.
  double real() const;      // Accepts a float or an integer.
  std::string_view string() const;
  std::vector<int64_t> integers() const;
  std::vector<std::string_view> strings() const;
  // Returns one line for display, which gives only the size of a long string or array.
  std::string summary() const;

 private:
  bool holds_integers() const;
  bool holds_reals() const { return type_ == ValueType::kF32 || type_ == ValueType::kF64; }
  int64_t integer_at(size_t index) const;
  void require(bool matches, std::string_view expected) const;

  std::string_view key_;
  ValueType type_ = ValueType::kU8;  // For an array, the type of its elements.
  bool is_array_ = false;
  size_t count_ = 1;
  Bytes bytes_;
};

}  // namespace shohin::gguf
