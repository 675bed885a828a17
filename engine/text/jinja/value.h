#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <variant>
#include <vector>

#include "text/marked_text.h"

// The subset of Jinja that chat templates use, configured as in Hugging Face Transformers.
namespace shohin::jinja {

// These limits keep a template from exhausting the memory or the stack.
constexpr size_t kMaxValueBytes = size_t{64} << 20;
constexpr size_t kMaxLiveBytes = size_t{512} << 20;  // For all values that one thread holds at a time.
constexpr size_t kMaxValueDepth = 64;

class Value;
using List = std::vector<Value>;
using Members = std::vector<std::pair<std::string, Value>>;  // In insertion order.

struct Arguments {
  List positional;
  Members named;

  // Returns the argument at that position or with that name, or else an undefined value.
  Value get(size_t index, std::string_view name) const;
};
using Function = std::function<Value(const Arguments&)>;

// A Python value. Copies are cheap, and only namespaces are mutable.
class Value {
 public:
  struct Undefined {
    std::string name;
  };
  struct Namespace {
    std::shared_ptr<Members> members;
  };

  Value() = default;
  explicit Value(const Undefined& undefined);
  explicit Value(std::nullptr_t) : data_(nullptr) {}
  explicit Value(bool flag) : data_(flag) {}
  explicit Value(int64_t number) : data_(number) {}
  explicit Value(double number) : data_(number) {}
  explicit Value(MarkedText text);
  explicit Value(List items);
  explicit Value(Members members);
  explicit Value(Namespace space);
  explicit Value(Function function) : data_(std::make_shared<const Function>(std::move(function))) {}

  static Value of_count(size_t count) { return Value(static_cast<int64_t>(count)); }
  // All strings in the result are marked as coming from the request.
  static Value from_json(const nlohmann::ordered_json& json, size_t depth = 0);

  bool is_undefined() const { return std::holds_alternative<Undefined>(data_); }
  bool is_none() const { return std::holds_alternative<std::nullptr_t>(data_); }
  // Each accessor returns null or nothing for a value of another type. As in Python, a bool is also an integer.
  const bool* boolean() const { return std::get_if<bool>(&data_); }
  std::optional<int64_t> integer() const;
  std::optional<double> number() const;
  const MarkedText* string() const { return shared<MarkedText>(); }
  const List* list() const { return shared<List>(); }
  const Members* mapping() const { return shared<Members>(); }
  const Function* function() const { return shared<Function>(); }
  const Namespace* space() const { return std::get_if<Namespace>(&data_); }

  bool truthy() const;
  bool operator==(const Value& other) const;
  // Throws an error that says this value cannot be `what`, such as "called".
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  template <class T>
  const T* shared() const {
    const auto* owner = std::get_if<std::shared_ptr<const T>>(&data_);
    return owner != nullptr ? owner->get() : nullptr;
  }
  void hold(const Value& part, size_t extra_bytes);

  std::variant<Undefined, std::nullptr_t, bool, int64_t, double, std::shared_ptr<const MarkedText>,
               std::shared_ptr<const List>, std::shared_ptr<const Members>, Namespace, std::shared_ptr<const Function>>
      data_;
  size_t bytes_ = 0;
  size_t depth_ = 0;
};

const Value* find_member(const Members& members, std::string_view name);
void set_member(Members& members, std::string_view name, Value value);
void require_size(size_t bytes);

// These match Python's str() and json.dumps(ensure_ascii=False).
MarkedText to_text(const Value& value);
MarkedText to_json(const Value& value, std::optional<size_t> indent);

}  // namespace shohin::jinja
