#pragma once

#include <string>
#include <string_view>
#include <vector>

// Filters for text that arrives in pieces. Their output does not depend on how the text is divided.
namespace shohin {

// Holds back an incomplete UTF-8 character until its other bytes arrive, and replaces invalid bytes with U+FFFD.
class Utf8Stream {
 public:
  std::string feed(std::string_view bytes);
  std::string finish();

 private:
  std::string held_;
};

// Returns the whole characters within the first `max_bytes`, with invalid bytes replaced, for use in messages and
// records.
std::string excerpt(std::string_view text, size_t max_bytes);

// Cuts the text off before whichever stop string is completed first.
class StopFilter {
 public:
  explicit StopFilter(std::vector<std::string> stops);

  std::string feed(std::string_view text);
  // Returns the text that was held back because it could have been the start of a stop string.
  std::string flush();
  bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  bool stopped_ = false;
};

// Returns the length of the longest suffix of `text` that is a proper prefix of `word`.
size_t partial_match(std::string_view text, std::string_view word);

}  // namespace shohin
