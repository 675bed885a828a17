#include "text/jinja/operations.h"

#include <cmath>
#include <cstring>

#include "platform/fail.h"
#include "text/utf8.h"

namespace shohin::jinja {
namespace {

bool contains(const Value& container, const Value& item) {
  if (const MarkedText* text = container.string()) {
    if (item.string() == nullptr) item.refuse("looked for in a string");
    return find_text(text->text(), item.string()->text()) != std::string::npos;
  }
  const List items = elements_of(container);
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool is_less(const Value& left, const Value& right) {
  if (left.string() != nullptr && right.string() != nullptr) return left.string()->text() < right.string()->text();
  if (!left.number() || !right.number()) (left.number() ? right : left).refuse("ordered against this");
  return left.number() < right.number();
}

Value integer_arithmetic(std::string_view symbol, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflow = false;
  if (symbol == "+") overflow = __builtin_add_overflow(a, b, &result);
  if (symbol == "-") overflow = __builtin_sub_overflow(a, b, &result);
  if (symbol == "*") overflow = __builtin_mul_overflow(a, b, &result);
  if (overflow || a == INT64_MIN) fail("an integer needs more than 64 bits");
  if (symbol != "//" && symbol != "%") return Value(result);
  // Python rounds the quotient down.
  const bool adjust = a % b != 0 && (a < 0) != (b < 0);
  return Value(symbol == "%" ? a % b + (adjust ? b : 0) : a / b - (adjust ? 1 : 0));
}

Value arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  if (!left.number() || !right.number())
    (left.number() ? right : left).refuse(fmt::format("used with '{}' here", symbol));
  const double a = left.number().value();
  const double b = right.number().value();
  if (b == 0 && (symbol == "/" || symbol == "//" || symbol == "%")) fail("division by zero");
  if (left.integer() && right.integer() && symbol != "/")
    return integer_arithmetic(symbol, *left.integer(), *right.integer());
  if (symbol == "+" || symbol == "-") return Value(symbol == "+" ? a + b : a - b);
  if (symbol == "*" || symbol == "/") return Value(symbol == "*" ? a * b : a / b);
  return Value(symbol == "//" ? std::floor(a / b) : a - b * std::floor(a / b));
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==" || symbol == "!=") return Value((left == right) == (symbol == "=="));
  if (symbol == "in" || symbol == "not in") return Value(contains(right, left) == (symbol == "in"));
  if (symbol == "<" || symbol == ">=") return Value(is_less(left, right) == (symbol == "<"));
  if (symbol == ">" || symbol == "<=") return Value(is_less(right, left) == (symbol == ">"));
  if (symbol == "~" || (symbol == "+" && left.string() != nullptr && right.string() != nullptr)) {
    MarkedText joined = to_text(left);
    joined += to_text(right);
    return Value(std::move(joined));
  }
  if (symbol == "+" && left.string() != nullptr) right.refuse("added to a string");
  if (symbol == "+" && left.list() != nullptr && right.list() != nullptr) {
    List joined = *left.list();
    joined.insert(joined.end(), right.list()->begin(), right.list()->end());
    return Value(std::move(joined));
  }
  return arithmetic(symbol, left, right);
}

size_t find_text(std::string_view text, std::string_view wanted, size_t start) {
  constexpr size_t kShort = 32;
  if (wanted.size() <= kShort) return text.find(wanted, start);
  const void* found = memmem(text.data() + start, text.size() - start, wanted.data(), wanted.size());
  return found != nullptr ? static_cast<size_t>(static_cast<const char*>(found) - text.data()) : std::string::npos;
}

size_t end_of_character(std::string_view text, size_t at) {
  for (++at; at < text.size() && utf8::is_continuation(text[at]);) ++at;
  return at;
}

List elements_of(const Value& value) {
  if (value.list() != nullptr) return *value.list();
  List items;
  if (const Members* members = value.mapping()) {
    for (const auto& member : *members) items.emplace_back(MarkedText(member.first, true));
  } else if (const MarkedText* text = value.string()) {
    require_size(text->size() * sizeof(Value));
    for (size_t at = 0; at < text->size(); at = end_of_character(text->text(), at)) {
      items.emplace_back(text->part(at, end_of_character(text->text(), at) - at));
    }
  } else if (!value.is_undefined()) {
    value.refuse("iterated");
  }
  return items;
}

size_t length_of(const Value& value) {
  if (value.list() != nullptr) return value.list()->size();
  if (value.string() == nullptr) return elements_of(value).size();
  const std::string& text = value.string()->text();
  return static_cast<size_t>(std::count_if(text.begin(), text.end(), [](char c) { return !utf8::is_continuation(c); }));
}

Value subscript(const Value& container, const Value& key) {
  if (container.is_undefined()) container.refuse("subscripted");
  const Members* members = container.space() != nullptr ? container.space()->members.get() : container.mapping();
  if (members != nullptr && key.string() != nullptr) {
    if (const Value* found = find_member(*members, key.string()->text())) return *found;
  } else if (const auto index = key.integer();
             index && (container.list() != nullptr || container.string() != nullptr)) {
    const size_t length = length_of(container);
    const size_t at = static_cast<size_t>(*index) + (*index < 0 ? length : 0);
    if (at < length) return container.list() != nullptr ? (*container.list())[at] : elements_of(container).at(at);
  }
  return Value(Value::Undefined{to_text(key).text()});
}

Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step) {
  if (sequence.list() == nullptr && sequence.string() == nullptr) sequence.refuse("sliced");
  const List items = elements_of(sequence);
  const auto length = static_cast<int64_t>(items.size());
  const auto integer_or = [length](const Value& value, int64_t absent) {
    if (value.is_undefined() || value.is_none()) return absent;
    if (!value.integer()) value.refuse("a slice's bound");
    return std::clamp(value.integer().value(), -length - 1, length + 1);
  };
  const int64_t stride = integer_or(step, 1);
  if (stride == 0) fail("a slice's step is zero");
  const auto bound = [&](const Value& value, bool at_front) {
    const int64_t given = integer_or(value, at_front ? -length - 1 : length);
    const int64_t index = given < 0 ? given + length : given;
    return stride > 0 ? std::clamp<int64_t>(index, 0, length) : std::clamp<int64_t>(index, -1, length - 1);
  };
  List taken;
  const int64_t end = bound(stop, stride < 0);
  for (int64_t i = bound(start, stride > 0); stride > 0 ? i < end : i > end; i += stride)
    taken.push_back(items[static_cast<size_t>(i)]);
  if (sequence.list() != nullptr) return Value(std::move(taken));
  MarkedText text;
  for (const Value& character : taken) text += *character.string();
  return Value(std::move(text));
}

}  // namespace shohin::jinja
