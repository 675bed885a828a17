#include "text/json.h"

#include "platform/fail.h"

namespace shohin {
namespace {

// Checks JSON text against the limits in one pass, without building any values.
class LimitChecker final : public Json::json_sax_t {
 public:
  explicit LimitChecker(const JsonLimits& limits) : limits_(limits) {}

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(int64_t) override { return count(); }
  bool number_unsigned(uint64_t) override { return count(); }
  bool number_float(double, const std::string&) override { return count(); }
  bool string(std::string&) override { return count(); }
  bool binary(Json::binary_t&) override { return count(); }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string&) override {
    if (++members_.back() > limits_.members) fail("an object has more than the limit of {} members", limits_.members);
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string_view cause = error.what();
    fail("it is not valid JSON: {}", cause.substr(cause.find("] ") + 2, 200));
  }

 private:
  bool count() {
    if (++values_ > limits_.values) fail("it has more than the limit of {} values", limits_.values);
    return true;
  }

  bool open() {
    members_.push_back(0);
    if (members_.size() > limits_.depth) fail("it is nested deeper than the limit of {}", limits_.depth);
    return count();
  }

  bool close() {
    members_.pop_back();
    return true;
  }

  const JsonLimits& limits_;
  std::vector<size_t> members_;  // The member count of each array or object that is still open.
  size_t values_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, const JsonLimits& limits) {
  // The JSON library would treat a zero byte as the end of the text, and ignore the rest.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos)
    fail("it is not valid JSON: byte {} is zero", zero + 1);
  LimitChecker checker(limits);
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

std::optional<Json> try_parse_json(std::string_view text, const JsonLimits& limits) {
  try {
    return std::make_optional(parse_json(text, limits));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Json parse_json_object(std::string_view name, std::string_view text) {
  try {
    Json json = parse_json(text);
    if (!json.is_object()) fail("it is not a JSON object");
    return json;
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

const Json& member(const Json& object, const std::string& name) {
  static const Json absent;
  const auto found = object.find(name);
  return found != object.end() ? *found : absent;
}

std::string text_member(const Json& object, const std::string& name) {
  const Json& value = member(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace shohin
