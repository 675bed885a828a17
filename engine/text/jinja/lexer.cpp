#include "text/jinja/lexer.h"

#include <algorithm>

#include "platform/fail.h"

namespace shohin::jinja {
namespace {

using Kind = Lexeme::Kind;

constexpr std::string_view kSpace = " \t\n\v\f";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

// Jinja reads every kind of line ending as "\n", and drops a final one.
std::string with_plain_line_ends(std::string_view source) {
  std::string plain;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) plain += source[i] == '\r' ? '\n' : source[i];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(with_plain_line_ends(source)), rest_(source_) {}

  std::vector<Lexeme> scan() {
    for (scan_text(); !rest_.empty(); scan_text()) {
      const std::string opening(advance(2));
      if (rest_.starts_with('-') || rest_.starts_with('+')) advance(1);
      if (opening == "{#") {
        const size_t end = rest_.find("#}");
        if (end == std::string_view::npos) fail("line {}: a comment is not closed", line_);
        advance(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
        close_tag("#}");
      } else {
        add(Kind::kSymbol, opening);
        scan_tag(opening == "{{" ? "}}" : "%}");
      }
    }
    add(Kind::kEnd, "");
    return std::move(lexemes_);
  }

 private:
  std::string_view advance(size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    line_ += static_cast<size_t>(std::count(passed.begin(), passed.end(), '\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }

  void add(Kind kind, std::string_view text) { lexemes_.push_back({kind, std::string(text), line_}); }

  void scan_text() {
    const bool starts_line = rest_.size() == source_.size() || source_[source_.size() - rest_.size() - 1] == '\n';
    size_t tag = rest_.find('{');
    while (tag != std::string_view::npos && rest_.substr(tag + 1, 1).find_first_of("{%#") != 0)
      tag = rest_.find('{', tag + 1);
    std::string_view text = advance(tag);
    const std::string_view mark = rest_.substr(std::min<size_t>(2, rest_.size()), 1);
    if (mark == "-") {
      text = text.substr(0, text.find_last_not_of(kSpace) + 1);
    } else if (!rest_.empty() && !rest_.starts_with("{{") && mark != "+") {
      const size_t line_start = text.rfind('\n') + 1;
      const bool alone =
          (line_start > 0 || starts_line) && text.find_first_not_of(kSpace, line_start) == std::string_view::npos;
      if (alone) text = text.substr(0, line_start);
    }
    if (!text.empty()) add(Kind::kText, text);
  }

  bool close_tag(std::string_view closing) {
    const bool marked = rest_.starts_with('-') || (rest_.starts_with('+') && closing != "}}");
    if (!rest_.substr(marked ? 1 : 0).starts_with(closing)) return false;
    if (closing != "#}") add(Kind::kSymbol, closing);
    const char mark = advance(marked ? 3 : 2).front();
    if (mark == '-') advance(rest_.find_first_not_of(kSpace));
    if (!marked && closing != "}}" && rest_.starts_with('\n')) advance(1);
    return true;
  }

  void scan_tag(std::string_view closing) {
    for (int open_braces = 0;;) {
      advance(rest_.find_first_not_of(kSpace));
      if (rest_.empty()) fail("line {}: '{}' is missing", line_, closing);
      if (open_braces == 0 && close_tag(closing)) return;
      const char first = rest_.front();
      if (first == '"' || first == '\'') {
        scan_string();
      } else if (kDigits.find(first) != std::string_view::npos) {
        const size_t whole = std::min(rest_.find_first_not_of(kDigits), rest_.size());
        const bool fraction = rest_.substr(whole).starts_with('.') && rest_.find_first_of(kDigits, whole) == whole + 1;
        add(Kind::kNumber, advance(fraction ? rest_.find_first_not_of(kDigits, whole + 1) : whole));
      } else if (kNameCharacters.find(first) != std::string_view::npos) {
        add(Kind::kName, advance(rest_.find_first_not_of(kNameCharacters)));
      } else {
        const std::string_view two = rest_.substr(0, 2);
        add(Kind::kSymbol, advance(two == "==" || two == "!=" || two == "<=" || two == ">=" || two == "//" ? 2 : 1));
        open_braces += first == '{' ? 1 : first == '}' ? -1 : 0;
      }
    }
  }

  void scan_string() {
    constexpr std::string_view kEscapes = "nrt\\'\"";
    const char quote = advance(1).front();
    std::string text;
    while (!rest_.starts_with(quote)) {
      if (rest_.size() < 2) fail("line {}: a string is not closed", line_);
      const char c = advance(1).front();
      const size_t escape = c == '\\' ? kEscapes.find(advance(1).front()) : 0;
      if (escape == std::string_view::npos) fail("line {}: a string has an escape that is not supported", line_);
      text += c == '\\' ? "\n\r\t\\'\""[escape] : c;
    }
    advance(1);
    add(Kind::kString, text);
  }

  std::string source_;
  std::string_view rest_;
  size_t line_ = 1;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

Lexemes::Lexemes(std::string_view source) : all_(Scanner(source).scan()) {}

const Lexeme& Lexemes::take() {
  const Lexeme& taken = peek();
  ++next_;
  return taken;
}

bool Lexemes::at(std::string_view word, size_t ahead) const {
  return (peek(ahead).kind == Kind::kSymbol || peek(ahead).kind == Kind::kName) && peek(ahead).text == word;
}

bool Lexemes::accept(std::string_view word) {
  if (!at(word)) return false;
  take();
  return true;
}

void Lexemes::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

std::string Lexemes::take_name() {
  if (peek().kind != Kind::kName) fail_expecting("a name");
  return take().text;
}

void Lexemes::fail_here(std::string_view cause) const { fail("line {}: {}", peek().line, cause); }

void Lexemes::fail_expecting(std::string_view what) const {
  fail_here(
      fmt::format("expected {}, found {}", what, peek().kind == Kind::kEnd ? "the end" : "'" + peek().text + "'"));
}

}  // namespace shohin::jinja
