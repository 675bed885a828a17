#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shohin::jinja {

struct Lexeme {
  // A kText lies between tags. "{{", "{%" and their ends are symbols, without their white-space marks.
  enum class Kind : uint8_t { kText, kSymbol, kName, kString, kNumber, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;
  size_t line = 0;
};

// A template's lexemes, with Jinja's trim_blocks and lstrip_blocks applied, and a position among them.
class Lexemes {
 public:
  explicit Lexemes(std::string_view source);

  const Lexeme& peek(size_t ahead = 0) const { return all_[std::min(next_ + ahead, all_.size() - 1)]; }
  const Lexeme& take();
  // These three match symbols and names.
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string take_name();

  [[noreturn]] void fail_here(std::string_view cause) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Lexeme> all_;
  size_t next_ = 0;
};

}  // namespace shohin::jinja
