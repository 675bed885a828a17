#pragma once

#include "text/jinja/value.h"

// Operators on values, with Python's semantics.
namespace shohin::jinja {

// Applies an arithmetic operator, "~", a comparison or "in".
Value apply_operator(std::string_view symbol, const Value& left, const Value& right);

// Returns a member or an item, or an undefined value if it is missing.
Value subscript(const Value& container, const Value& key);
// A bound that is none or undefined counts as omitted.
Value slice(const Value& sequence, const Value& start, const Value& stop, const Value& step);

// Returns what a for loop iterates over: a list's items, a mapping's keys or a string's characters.
List elements_of(const Value& value);
size_t length_of(const Value& value);

// Like std::string::find, but in linear time, where that can take the product of the two lengths.
size_t find_text(std::string_view text, std::string_view wanted, size_t start = 0);
// Returns the offset just past the UTF-8 character that starts at `at`.
size_t end_of_character(std::string_view text, size_t at);

}  // namespace shohin::jinja
