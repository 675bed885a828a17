#include "text/text_stream.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "text/pre_tokenizer.h"

namespace shohin {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

size_t leading_ones(char byte) { return static_cast<size_t>(std::countl_one(static_cast<uint8_t>(byte))); }

}  // namespace

std::string Utf8Stream::feed(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (leading_ones(byte) != 1) text += finish();
    held_ += byte;
    if (held_.size() < std::min<size_t>(leading_ones(held_.front()), 4)) continue;
    text += find_invalid_utf8(held_) == std::string_view::npos ? held_ : kReplacement;
    held_.clear();
  }
  return text;
}

std::string Utf8Stream::finish() { return std::string(std::exchange(held_, {}).empty() ? "" : kReplacement); }

std::string excerpt(std::string_view text, size_t max_bytes) {
  Utf8Stream stream;
  const std::string whole = stream.feed(text.substr(0, max_bytes));
  return text.size() > max_bytes ? whole : whole + stream.finish();
}

StopFilter::StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) { std::erase(stops_, ""); }

std::string StopFilter::feed(std::string_view text) {
  if (stopped_) return "";
  held_ += text;
  std::pair first(std::string::npos, std::string::npos);  // The end and the start of the earliest match.
  size_t kept = 0;
  for (const std::string& stop : stops_) {
    if (const size_t at = held_.find(stop); at != std::string::npos) first = std::min(first, {at + stop.size(), at});
    kept = std::max(kept, partial_match(held_, stop));
  }
  stopped_ = first.second != std::string::npos;
  if (stopped_) return flush().substr(0, first.second);
  std::string passed = held_.substr(0, held_.size() - kept);
  held_.erase(0, passed.size());
  return passed;
}

std::string StopFilter::flush() { return std::exchange(held_, {}); }

size_t partial_match(std::string_view text, std::string_view word) {
  size_t length = std::min(text.size(), word.size() - 1);
  while (!text.ends_with(word.substr(0, length))) --length;
  return length;
}

}  // namespace shohin
