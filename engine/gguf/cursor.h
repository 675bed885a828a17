#pragma once

#include "platform/bytes.h"
#include "platform/fail.h"

namespace shohin::gguf {

// Reads a GGUF header from front to back, and checks every length against the file's size before using it.
class Cursor {
 public:
  static constexpr size_t kMaxHeaderBytes = size_t{128} << 20;

  explicit Cursor(Bytes bytes) : bytes_(bytes) {}

  size_t position() const { return position_; }
  Bytes since(size_t start) const { return bytes_.subspan(start, position_ - start); }

  Bytes take(size_t count) {
    if (count > bytes_.size() - position_) {
      fail("truncated or corrupt: the header needs {} bytes at offset {}, and the file ends at {}", count, position_,
           bytes_.size());
    }
    if (position_ + count > kMaxHeaderBytes) fail("the header is longer than the limit of {} bytes", kMaxHeaderBytes);
    position_ += count;
    return since(position_ - count);
  }

  template <class T>
  T number() {
    return load_unaligned<T>(take(sizeof(T)).data());
  }

  std::string_view string() { return as_text(take(number<uint64_t>())); }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

}  // namespace shohin::gguf
