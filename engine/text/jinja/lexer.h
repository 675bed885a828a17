#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shohin::jinja {

struct Lexeme {
  // kText is the text between tags. The delimiters "{{", "}}", "{%" and "%}" are symbols, without their "-" and "+"
  // marks.
  enum class Kind : uint8_t { kText, kSymbol, kName, kString, kNumber, kEnd };

  Kind kind = Kind::kEnd;
  std::string text;
  size_t line = 0;
};

// A cursor over a template's lexemes, with Jinja's trim_blocks and lstrip_blocks already applied.
class Lexemes {
 public:
  explicit Lexemes(std::string_view source);

  const Lexeme& peek(size_t ahead = 0) const { return all_[std::min(next_ + ahead, all_.size() - 1)]; }
  const Lexeme& take();
  // These three match both symbols and names.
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
