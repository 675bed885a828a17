#pragma once

#include <array>
#include <filesystem>

#include "server/http.h"

namespace shohin::server {

// Who may call: API keys, and the origins whose pages a browser lets read our replies.
class Access {
 public:
  // No keys leaves the server open. An origin may be "*".
  Access(const std::vector<std::string>& keys, std::vector<std::string> origins);

  bool has_keys() const { return !digests_.empty(); }
  // Throws a 401.
  void require_key(const HttpRequest& request) const;
  void add_cors_headers(const HttpRequest& request, HttpResponse& response) const;

 private:
  using Digest = std::array<uint8_t, 32>;
  static Digest digest_of(std::string_view key);

  std::vector<Digest> digests_;
  std::vector<std::string> origins_;
};

// One key a line. Empty lines and lines that start with # are passed over.
std::vector<std::string> read_key_file(const std::filesystem::path& path);

}  // namespace shohin::server
