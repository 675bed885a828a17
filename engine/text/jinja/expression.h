#pragma once

#include "platform/stopwatch.h"
#include "text/jinja/lexer.h"
#include "text/jinja/value.h"

namespace shohin::jinja {

// The resources that one rendering has used so far.
struct Budget {
  Stopwatch watch;
  double max_seconds = 0;
  size_t calls = 0;

  // Call this before any operation that could be slow or could repeat.
  void check_time() const;
};

// The template, each loop iteration and each macro call have their own scope.
struct Scope {
  Budget& budget;
  const Scope* outer = nullptr;
  Members variables;

  Value look_up(const std::string& name) const;
};

using Expression = std::function<Value(const Scope&)>;

// If `conditional` is false, parsing stops before an "if", as it must for the list of a for loop.
Expression parse_expression(Lexemes& lexemes, bool conditional = true);

}  // namespace shohin::jinja
