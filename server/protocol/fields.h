#pragma once

#include <set>
#include <span>

#include "model/config.h"
#include "server/protocol/api_error.h"

namespace shohin::server {

// Reads the fields of one JSON object in a request. Null counts as absent, and an invalid value throws a 400 error that
// names the field.
class Fields {
 public:
  // `path` locates the object in the request, such as "tools[2]". Null is read as an empty object. The JSON must
  // outlive this object.
  explicit Fields(const Json& object, std::string path = "");

  const Json& json() const { return object_; }
  const Json& any(const std::string& name) const;
  std::optional<bool> flag(const std::string& name) const;
  std::optional<double> number(const std::string& name, double min_value, double max_value) const;
  std::optional<int64_t> integer(const std::string& name, int64_t min_value, int64_t max_value = INT64_MAX) const;
  std::optional<std::string> text(const std::string& name) const;
  std::string required_text(const std::string& name) const;
  Fields object(const std::string& name) const { return Fields(any(name), path_to(name)); }
  std::vector<Fields> objects(const std::string& name, size_t max_value) const;
  // Reads token ids from `list`, which is the named field's value or an element of it.
  std::vector<Token> tokens(const std::string& name, const Json& list, size_t vocab_size) const;

  // Throws a 400 error whose message is the field's path followed by the complaint.
  [[noreturn]] void refuse(const std::string& name, std::string_view complaint) const;
  // Rejects any field that has not been read. This is for settings files, where an unknown name is probably a typo.
  void refuse_unread() const;

 private:
  std::string path_to(const std::string& name) const { return path_.empty() ? name : path_ + "." + name; }

  const Json& object_;
  std::string path_;
  mutable std::set<std::string> read_;
};

}  // namespace shohin::server
