#include "text/jinja/expression.h"

#include <array>

#include "platform/fail.h"
#include "platform/strings.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operations.h"

namespace shohin::jinja {
namespace {

using Kind = Lexeme::Kind;

// An expression cannot be deeper than its number of parts, so this also limits the recursion.
constexpr size_t kMaxParts = 200;

// The binary operators, from the lowest precedence to the highest.
constexpr std::array<std::string_view, 4> kOperatorLevels = {"==,!=,<,<=,>,>=,in", "+,-", "~", "*,/,//,%"};

Expression constant(Value value) {
  return [value = std::move(value)](const Scope&) { return value; };
}

Expression negation(Expression operand) {
  return [operand = std::move(operand)](const Scope& scope) { return Value(!operand(scope).truthy()); };
}

// Positional arguments have an empty name.
struct ArgumentList {
  std::vector<std::pair<std::string, Expression>> all;

  Arguments operator()(const Scope& scope) const {
    Arguments given;
    for (const auto& [name, expression] : all) {
      name.empty() ? given.positional.push_back(expression(scope)) : set_member(given.named, name, expression(scope));
    }
    return given;
  }
};

class Parser {
 public:
  explicit Parser(Lexemes& lexemes) : in_(lexemes) {}

  Expression conditional() {
    Expression chosen = either();
    if (!in_.accept("if")) return chosen;
    Expression condition = either();
    Expression other = in_.accept("else") ? conditional() : constant(Value());
    return [chosen, condition, other](const Scope& scope) {
      return condition(scope).truthy() ? chosen(scope) : other(scope);
    };
  }

  Expression either() { return short_circuit("or", &Parser::both); }

 private:
  Expression both() { return short_circuit("and", &Parser::negated); }

  Expression short_circuit(std::string_view word, Expression (Parser::*operand)()) {
    Expression left = (this->*operand)();
    while (in_.accept(word)) {
      left = [left, right = (this->*operand)(), stops_at = word == "or"](const Scope& scope) {
        const Value first = left(scope);
        return first.truthy() == stops_at ? first : right(scope);
      };
    }
    return left;
  }

  Expression negated() {
    count_part();
    return in_.accept("not") ? negation(negated()) : binary(0);
  }

  std::string accept_operator(size_t level) {
    if (level == 0 && in_.accept("not")) {
      in_.expect("in");
      return "not in";
    }
    for (const std::string_view symbol : split(kOperatorLevels.at(level), ",")) {
      if (in_.accept(symbol)) return std::string(symbol);
    }
    return {};
  }

  Expression binary(size_t level) {
    if (level == kOperatorLevels.size()) return filtered(signed_operand());
    Expression left = binary(level + 1);
    for (size_t count = 0;; ++count) {
      const std::string symbol = accept_operator(level);
      if (symbol.empty()) return left;
      if (level == 0 && count > 0) in_.fail_here("chained comparisons are not supported");
      left = [left, symbol, right = binary(level + 1)](const Scope& scope) {
        const Value first = left(scope);
        const Value second = right(scope);
        scope.budget.check_time();
        return apply_operator(symbol, first, second);
      };
    }
  }

  Expression signed_operand() {
    count_part();
    if (!in_.accept("-")) return suffixed(primary());
    return [operand = signed_operand()](const Scope& scope) {
      return apply_operator("-", Value(int64_t{0}), operand(scope));
    };
  }

  // As in Jinja, an unknown name is an error only if it is evaluated.
  Expression builtin(Expression subject, Builtin (*find)(std::string_view), std::string_view sort) {
    count_part();
    const std::string name = in_.take_name();
    return [subject = std::move(subject), function = find(name), name, sort,
            arguments = in_.accept("(") ? arguments_until(")") : ArgumentList()](const Scope& scope) {
      if (function == nullptr) fail("the {} '{}' is not supported", sort, name);
      const Value value = subject(scope);
      const Arguments given = arguments(scope);
      scope.budget.check_time();
      return function(value, given);
    };
  }

  Expression filtered(Expression subject) {
    for (;;) {
      if (in_.accept("|")) {
        subject = builtin(subject, find_filter, "filter");
      } else if (in_.accept("is")) {
        subject =
            in_.accept("not") ? negation(builtin(subject, find_test, "test")) : builtin(subject, find_test, "test");
      } else {
        return subject;
      }
    }
  }

  Expression suffixed(Expression subject) {
    for (;; count_part()) {
      if (in_.accept(".")) {
        subject = in_.at("(", 1) ? builtin(subject, find_method, "method")
                                 : item(subject, constant(Value(MarkedText(in_.take_name(), false))));
      } else if (in_.accept("[")) {
        subject = item_or_slice(subject);
      } else if (in_.accept("(")) {
        subject = [subject, arguments = arguments_until(")")](const Scope& scope) {
          const Value callee = subject(scope);
          if (callee.function() == nullptr) callee.refuse("called");
          const Arguments given = arguments(scope);
          scope.budget.check_time();
          return (*callee.function())(given);
        };
      } else {
        return subject;
      }
    }
  }

  static Expression item(Expression subject, Expression key) {
    return [subject = std::move(subject), key = std::move(key)](const Scope& scope) {
      const Value container = subject(scope);
      scope.budget.check_time();
      return subscript(container, key(scope));
    };
  }

  Expression item_or_slice(const Expression& subject) {
    std::array<Expression, 3> bounds = {constant(Value()), constant(Value()), constant(Value())};
    size_t colons = 0;
    for (;; ++colons) {
      if (!in_.at(":") && (colons == 0 || !in_.at("]"))) bounds.at(colons) = conditional();
      if (colons == 2 || !in_.accept(":")) break;
    }
    in_.expect("]");
    if (colons == 0) return item(subject, bounds[0]);
    return [subject, bounds](const Scope& scope) {
      const Value sequence = subject(scope);
      scope.budget.check_time();
      return slice(sequence, bounds[0](scope), bounds[1](scope), bounds[2](scope));
    };
  }

  ArgumentList arguments_until(std::string_view closing) {
    ArgumentList list;
    while (!in_.accept(closing)) {
      const std::string name = in_.at("=", 1) ? in_.take_name() : "";
      if (!name.empty()) in_.expect("=");
      list.all.emplace_back(name, conditional());
      if (!in_.at(closing)) in_.expect(",");
    }
    return list;
  }

  static Expression list_of(ArgumentList items) {
    return [items = std::move(items)](const Scope& scope) { return Value(items(scope).positional); };
  }

  // Tuples are represented as lists.
  Expression parenthesized() {
    Expression first = conditional();
    if (in_.accept(")")) return first;
    in_.expect(",");
    ArgumentList items = arguments_until(")");
    items.all.emplace(items.all.begin(), "", first);
    return list_of(std::move(items));
  }

  Expression dictionary() {
    std::vector<std::pair<Expression, Expression>> entries;
    while (!in_.accept("}")) {
      const Expression key = conditional();
      in_.expect(":");
      entries.emplace_back(key, conditional());
      if (!in_.at("}")) in_.expect(",");
    }
    return [entries](const Scope& scope) {
      Members members;
      size_t name_bytes = 0;
      for (const auto& [key, value] : entries) {
        const MarkedText name = to_text(key(scope));
        require_size(name_bytes += name.size());
        set_member(members, name.text(), value(scope));
      }
      return Value(std::move(members));
    };
  }

  Expression number() {
    constexpr size_t kMaxDigits = 18;
    if (in_.peek().text.size() > kMaxDigits) in_.fail_here("a number has more than 18 digits");
    const std::string& digits = in_.take().text;
    const auto whole = parse_unsigned(digits);
    return constant(whole ? Value::of_count(*whole) : Value(std::stod(digits)));
  }

  Expression primary() {
    if (in_.accept("(")) return parenthesized();
    if (in_.accept("[")) return list_of(arguments_until("]"));
    if (in_.accept("{")) return dictionary();
    if (in_.peek().kind == Kind::kNumber) return number();
    if (in_.peek().kind == Kind::kString) {
      std::string text;
      while (in_.peek().kind == Kind::kString) text += in_.take().text;
      return constant(Value(MarkedText(text, false)));
    }
    if (in_.peek().kind != Kind::kName) in_.fail_expecting("a value");
    if (in_.accept("true") || in_.accept("True")) return constant(Value(true));
    if (in_.accept("false") || in_.accept("False")) return constant(Value(false));
    if (in_.accept("none") || in_.accept("None")) return constant(Value(nullptr));
    return [name = in_.take_name()](const Scope& scope) { return scope.look_up(name); };
  }

  void count_part() {
    if (++parts_ > kMaxParts)
      in_.fail_here(fmt::format("an expression has more parts than the limit of {}", kMaxParts));
  }

  Lexemes& in_;
  size_t parts_ = 0;
};

}  // namespace

void Budget::check_time() const {
  if (watch.seconds() > max_seconds) fail("it ran longer than the limit of {} s", max_seconds);
}

Value Scope::look_up(const std::string& name) const {
  if (const Value* found = find_member(variables, name)) return *found;
  return outer != nullptr ? outer->look_up(name) : Value(Value::Undefined{name});
}

Expression parse_expression(Lexemes& lexemes, bool conditional) {
  Parser parser(lexemes);
  return conditional ? parser.conditional() : parser.either();
}

}  // namespace shohin::jinja
