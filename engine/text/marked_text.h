#pragma once

#include <algorithm>
#include <string>

namespace shohin {

// Text that records which of its bytes came from a request rather than from the template. The tokenizer never makes
// those bytes part of a control token, however the template joins or slices them, so a user cannot inject one.
class MarkedText {
 public:
  MarkedText() = default;
  MarkedText(std::string_view text, bool from_request)
      : text_(text), from_request_(text.size(), from_request ? 1 : 0) {}

  const std::string& text() const { return text_; }
  size_t size() const { return text_.size(); }

  bool any_from_request(size_t first, size_t count) const {
    const auto start = from_request_.begin() + static_cast<ptrdiff_t>(first);
    return std::any_of(start, start + static_cast<ptrdiff_t>(count), [](char mark) { return mark != 0; });
  }

  MarkedText part(size_t first, size_t count) const {
    MarkedText cut;
    cut.text_ = text_.substr(first, count);
    cut.from_request_ = from_request_.substr(first, count);
    return cut;
  }

  MarkedText& operator+=(const MarkedText& other) {
    text_ += other.text_;
    from_request_ += other.from_request_;
    return *this;
  }

 private:
  std::string text_;
  std::string from_request_;  // One flag for each byte.
};

}  // namespace shohin
