#pragma once

#include "platform/stopwatch.h"
#include "text/jinja/lexer.h"
#include "text/jinja/value.h"

namespace shohin::jinja {

// What one rendering has used so far.
struct Budget {
  Stopwatch watch;
  double max_seconds = 0;
  size_t calls = 0;

  // Before each step that could be long or that could repeat.
  void check_time() const;
};

// The template, each pass of a loop and each call of a macro have their own variables.
struct Scope {
  Budget& budget;
  const Scope* outer = nullptr;
  Members variables;

  Value look_up(const std::string& name) const;
};

using Expression = std::function<Value(const Scope&)>;

// Without `conditional` it stops before an "if", as a loop's list does.
Expression parse_expression(Lexemes& lexemes, bool conditional = true);

}  // namespace shohin::jinja
