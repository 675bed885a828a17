// Prints values as Python's str() and json.dumps() do.
#include <fmt/format.h>

#include "text/jinja/value.h"

namespace shohin::jinja {
namespace {

class Printer {
 public:
  Printer(bool json, std::optional<size_t> indent) : json_(json), indent_(indent) {}

  // Escaping loses track of where each byte came from, so the whole result is marked as coming from the request.
  MarkedText result(const Value& value) {
    print(value, 0);
    return {out_, true};
  }

 private:
  void print(const Value& value, size_t depth) {
    if (const MarkedText* text = value.string()) {
      quote(text->text());
    } else if (const List* items = value.list()) {
      container("[]", items->size(), depth, [&](size_t i) { print((*items)[i], depth + 1); });
    } else if (const Members* members = value.mapping()) {
      container("{}", members->size(), depth, [&](size_t i) {
        quote((*members)[i].first);
        out_ += ": ";
        print((*members)[i].second, depth + 1);
      });
    } else {
      out_ += scalar(value);
    }
    require_size(out_.size());
  }

  std::string scalar(const Value& value) const {
    if (value.is_none()) return json_ ? "null" : "None";
    if (const bool* flag = value.boolean()) return *flag ? (json_ ? "true" : "True") : (json_ ? "false" : "False");
    if (const auto whole = value.integer()) return std::to_string(*whole);
    const auto real = value.number();
    if (!real) value.refuse("printed");
    const std::string shortest = fmt::format("{}", *real);
    return shortest.find_first_of(".en") == std::string::npos ? shortest + ".0" : shortest;
  }

  template <class PrintItem>
  void container(std::string_view brackets, size_t count, size_t depth, const PrintItem& print_item) {
    out_ += brackets[0];
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) out_ += indent_ ? "," : ", ";
      if (indent_) out_.append("\n").append(*indent_ * (depth + 1), ' ');
      print_item(i);
    }
    if (indent_ && count > 0) out_.append("\n").append(*indent_ * depth, ' ');
    out_ += brackets[1];
  }

  void quote(std::string_view text) {
    const bool prefers_double = text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos;
    const char mark = json_ || prefers_double ? '"' : '\'';
    const std::string_view escaped = json_ ? "\\\n\r\t\b\f" : "\\\n\r\t";
    out_ += mark;
    for (const char c : text) {
      if (const size_t known = escaped.find(c); known != std::string_view::npos || c == mark) {
        out_.append("\\").push_back(c == mark ? mark : "\\nrtbf"[known]);
      } else if (static_cast<uint8_t>(c) < 0x20 || (c == 0x7f && !json_)) {
        out_ += fmt::format("\\{}{:02x}", json_ ? "u00" : "x", static_cast<int>(c));
      } else {
        out_ += c;
      }
    }
    out_ += mark;
  }

  bool json_;
  std::optional<size_t> indent_;
  std::string out_;
};

}  // namespace

MarkedText to_text(const Value& value) {
  if (value.is_undefined()) return {};
  return value.string() != nullptr ? *value.string() : Printer(false, std::nullopt).result(value);
}

MarkedText to_json(const Value& value, std::optional<size_t> indent) { return Printer(true, indent).result(value); }

}  // namespace shohin::jinja
