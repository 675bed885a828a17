#include "text/jinja/template.h"

#include "platform/fail.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operations.h"

namespace shohin::jinja {
namespace {

using Kind = Lexeme::Kind;
using Names = std::vector<std::string>;

constexpr size_t kMaxNesting = 32;
constexpr size_t kMaxCallDepth = 16;

Statement output(Expression expression) {
  return [expression = std::move(expression)](Scope& scope, MarkedText& out) {
    require_size((out += to_text(expression(scope))).size());
    return Flow::kNext;
  };
}

void assign(Scope& scope, const Names& names, const Value& value) {
  const List parts = names.size() == 1 ? List{value} : elements_of(value);
  if (parts.size() != names.size()) fail("{} values cannot be unpacked into {} names", parts.size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) set_member(scope.variables, names[i], parts[i]);
}

Value loop_variable(const List& items, size_t i) {
  return Value(Members{{"index0", Value::of_count(i)},
                       {"index", Value::of_count(i + 1)},
                       {"revindex0", Value::of_count(items.size() - i - 1)},
                       {"revindex", Value::of_count(items.size() - i)},
                       {"length", Value::of_count(items.size())},
                       {"first", Value(i == 0)},
                       {"last", Value(i + 1 == items.size())},
                       {"previtem", i > 0 ? items[i - 1] : Value(Value::Undefined{"previtem"})},
                       {"nextitem", i + 1 < items.size() ? items[i + 1] : Value(Value::Undefined{"nextitem"})}});
}

struct Loop {
  Names names;
  Expression source;
  Expression filter;
  Statement body;
  Statement otherwise;

  Flow operator()(Scope& scope, MarkedText& out) const {
    List chosen = elements_of(source(scope));
    std::erase_if(chosen, [&](const Value& item) {
      scope.budget.check_time();
      Scope inner{scope.budget, &scope};
      assign(inner, names, item);
      return filter && !filter(inner).truthy();
    });
    const Value held(std::move(chosen));  // Wrapping the copy in a Value counts it towards the memory limit.
    const List& items = *held.list();
    for (size_t i = 0; i < items.size(); ++i) {
      Scope inner{scope.budget, &scope, {{"loop", loop_variable(items, i)}}};
      assign(inner, names, items[i]);
      if (body(inner, out) == Flow::kBreak) break;
    }
    return items.empty() && otherwise ? otherwise(scope, out) : Flow::kNext;
  }
};

struct Macro {
  std::vector<std::pair<std::string, Expression>> parameters;  // Each name with its default, which may be null.
  Statement body;

  Value call(const Scope& home, const Arguments& given) const {
    if (++home.budget.calls > kMaxCallDepth) fail("macros call each other deeper than the limit of {}", kMaxCallDepth);
    Scope inner{home.budget, &home};
    for (size_t i = 0; i < parameters.size(); ++i) {
      const auto& [name, fallback] = parameters[i];
      const bool absent = i >= given.positional.size() && find_member(given.named, name) == nullptr;
      set_member(inner.variables, name, absent && fallback ? fallback(inner) : given.get(i, name));
    }
    MarkedText out;
    body(inner, out);
    --home.budget.calls;
    return Value(std::move(out));
  }
};

class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : in_(source) {}

  Statement whole() {
    Statement body = sequence();
    if (in_.accept("{%")) in_.fail_here(fmt::format("'{}' has nothing to close", in_.peek().text));
    return body;
  }

 private:
  bool at_closing_tag() const {
    return in_.at("{%") && (in_.peek(1).text.starts_with("end") || in_.at("else", 1) || in_.at("elif", 1));
  }

  bool accept_tag(std::string_view name) {
    return in_.at("{%") && in_.at(name, 1) && in_.accept("{%") && in_.accept(name);
  }

  void close(std::string_view name) {
    if (!accept_tag(name)) in_.fail_expecting(fmt::format("{{% {} %}}", name));
    in_.expect("%}");
  }

  // Parses statements up to a closing tag or the end of the template.
  Statement sequence() {
    if (++nesting_ > kMaxNesting)
      in_.fail_here(fmt::format("blocks are nested deeper than the limit of {}", kMaxNesting));
    std::vector<Statement> statements;
    while (in_.peek().kind != Kind::kEnd && !at_closing_tag()) statements.push_back(statement());
    --nesting_;
    return [statements = std::move(statements)](Scope& scope, MarkedText& out) {
      for (const Statement& next : statements) {
        scope.budget.check_time();
        if (const Flow flow = next(scope, out); flow != Flow::kNext) return flow;
      }
      return Flow::kNext;
    };
  }

  Statement block() {
    in_.expect("%}");
    return sequence();
  }

  Statement statement() {
    if (in_.peek().kind == Kind::kText) {
      return output([text = Value(MarkedText(in_.take().text, false))](const Scope&) { return text; });
    }
    if (in_.accept("{{")) {
      Statement printing = output(parse_expression(in_));
      in_.expect("}}");
      return printing;
    }
    in_.expect("{%");
    if (in_.accept("if")) return branches();
    if (in_.accept("for")) return loop();
    if (in_.accept("set")) return assignment();
    if (in_.accept("macro")) return macro();
    if (!in_.at("break") && !in_.at("continue"))
      in_.fail_here(fmt::format("the tag '{}' is not supported", in_.peek().text));
    const Flow flow = in_.take().text == "break" ? Flow::kBreak : Flow::kContinue;
    in_.expect("%}");
    return [flow](Scope&, MarkedText&) { return flow; };
  }

  Statement branches() {
    std::vector<std::pair<Expression, Statement>> cases;
    do {
      const Expression condition = parse_expression(in_);
      cases.emplace_back(condition, block());
    } while (accept_tag("elif"));
    if (accept_tag("else")) cases.emplace_back(nullptr, block());
    close("endif");
    return [cases = std::move(cases)](Scope& scope, MarkedText& out) {
      for (const auto& [condition, body] : cases) {
        if (!condition || condition(scope).truthy()) return body(scope, out);
      }
      return Flow::kNext;
    };
  }

  Names names() {
    Names listed = {in_.take_name()};
    while (in_.accept(",")) listed.push_back(in_.take_name());
    return listed;
  }

  Statement loop() {
    Loop made{names()};
    in_.expect("in");
    made.source = parse_expression(in_, false);
    if (in_.accept("if")) made.filter = parse_expression(in_);
    made.body = block();
    if (accept_tag("else")) made.otherwise = block();
    close("endfor");
    return made;
  }

  Statement assignment() {
    const Names targets = names();
    const std::string member = in_.accept(".") ? in_.take_name() : "";
    in_.expect("=");
    const Expression source = parse_expression(in_);
    in_.expect("%}");
    return [targets, member, source](Scope& scope, MarkedText&) {
      const Value value = source(scope);
      if (member.empty()) {
        assign(scope, targets, value);
        return Flow::kNext;
      }
      const Value owner = scope.look_up(targets.front());
      if (owner.space() == nullptr) owner.refuse("given a member; a namespace can");
      if (value.space() != nullptr) value.refuse("put in a namespace");
      set_member(*owner.space()->members, member, value);
      return Flow::kNext;
    };
  }

  Statement macro() {
    const std::string name = in_.take_name();
    const auto made = std::make_shared<Macro>();
    in_.expect("(");
    while (!in_.accept(")")) {
      const std::string parameter = in_.take_name();
      made->parameters.emplace_back(parameter, in_.accept("=") ? parse_expression(in_) : nullptr);
      if (!in_.at(")")) in_.expect(",");
    }
    made->body = block();
    close("endmacro");
    // A macro captures the template's outermost scope, which outlives every variable that could hold the macro.
    return [name, made](Scope& scope, MarkedText&) {
      const Scope* home = &scope;
      while (home->outer != nullptr) home = home->outer;
      set_member(scope.variables, name,
                 Value(Function([home, made](const Arguments& given) { return made->call(*home, given); })));
      return Flow::kNext;
    };
  }

  Lexemes in_;
  size_t nesting_ = 0;
};

}  // namespace

Template::Template(std::string_view source) {
  if (source.size() > kMaxSourceBytes) fail("it has {} bytes; the limit is {}", source.size(), kMaxSourceBytes);
  body_ = StatementParser(source).whole();
}

MarkedText Template::render(Members variables, double max_seconds) const {
  Budget budget{.max_seconds = max_seconds};
  Scope scope{budget, nullptr, std::move(variables)};
  for (const auto& [name, function] : global_functions()) set_member(scope.variables, name, function);
  MarkedText out;
  body_(scope, out);
  return out;
}

}  // namespace shohin::jinja
