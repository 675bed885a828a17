#pragma once

#include <set>
#include <span>

#include "model/config.h"
#include "server/protocol/api_error.h"

namespace shohin::server {

// Reads one object of a request. Null is the same as absent, and a wrong value is a 400 that names its field.
class Fields {
 public:
  // `path` is where the object lies, as in tools[2]. Null reads as an empty object. The JSON outlives this.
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
  // `list` is the field's value or a part of it.
  std::vector<Token> tokens(const std::string& name, const Json& list, size_t vocab_size) const;

  // The message is the field's path and then the complaint.
  [[noreturn]] void refuse(const std::string& name, std::string_view complaint) const;
  // For a file, where an unknown name is a typing mistake.
  void refuse_unread() const;

 private:
  std::string path_to(const std::string& name) const { return path_.empty() ? name : path_ + "." + name; }

  const Json& object_;
  std::string path_;
  mutable std::set<std::string> read_;
};

}  // namespace shohin::server
