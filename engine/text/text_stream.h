#pragma once

#include <string>
#include <string_view>
#include <vector>

// Filters for text that arrives in pieces. What they let through does not depend on where the pieces were cut.
namespace shohin {

// Holds back part of a character, and replaces what is not UTF-8 by U+FFFD.
class Utf8Stream {
 public:
  std::string feed(std::string_view bytes);
  std::string finish();

 private:
  std::string held_;
};

// For a message or a record: the whole characters in the first `max_bytes`, with U+FFFD for what is not UTF-8.
std::string excerpt(std::string_view text, size_t max_bytes);

// Ends the text before the first stop string to be completed.
class StopFilter {
 public:
  explicit StopFilter(std::vector<std::string> stops);

  std::string feed(std::string_view text);
  // What was held back as the possible start of a stop string.
  std::string flush();
  bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

// The length of the longest end of `text` that is a proper beginning of `word`.
size_t partial_match(std::string_view text, std::string_view word);

}  // namespace shohin
