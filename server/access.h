#pragma once

#include <array>
#include <filesystem>

#include "server/http.h"

namespace shohin::server {

// Access control: API keys, and the CORS origins that browsers may call from.
class Access {
 public:
  // With no keys, the server is open to everyone. An origin may be "*".
  Access(const std::vector<std::string>& keys, std::vector<std::string> origins);

  bool has_keys() const { return !digests_.empty(); }
  // Throws an ApiError with status 401 if the request has no valid key.
  void require_key(const HttpRequest& request) const;
  void add_cors_headers(const HttpRequest& request, HttpResponse& response) const;

 private:
  using Digest = std::array<uint8_t, 32>;
  static Digest digest_of(std::string_view key);

  std::vector<Digest> digests_;
  std::vector<std::string> origins_;
};

// Reads one key per line, and skips empty lines and lines that start with #.
std::vector<std::string> read_key_file(const std::filesystem::path& path);

}  // namespace shohin::server
