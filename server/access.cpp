#include "server/access.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "platform/fail.h"
#include "platform/files.h"
#include "platform/strings.h"
#include "server/protocol/api_error.h"

namespace shohin::server {
namespace {

constexpr size_t kMaxKeyFileBytes = size_t{1} << 20;

// A byte order mark or a typographic quote in a key would make it impossible for any client to send.
bool fits_in_a_header(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

Access::Access(const std::vector<std::string>& keys, std::vector<std::string> origins) : origins_(std::move(origins)) {
  for (const std::string& key : keys) {
    if (!fits_in_a_header(key)) fail("API key {} is empty or has a character outside ASCII", digests_.size() + 1);
    digests_.push_back(digest_of(key));
  }
  for (std::string& origin : origins_) origin = lowercase(origin.substr(0, origin.find_last_not_of('/') + 1));
}

Access::Digest Access::digest_of(std::string_view key) {
  Digest digest{};
  SHA256(bytes_of(key).data(), key.size(), digest.data());
  return digest;
}

// All digests have the same length and every one is compared, so the response time reveals nothing about any key.
void Access::require_key(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string authorization = request.header("Authorization");
  const bool is_bearer = lowercase(authorization).starts_with(kScheme);
  const Digest given = digest_of(trim(is_bearer ? authorization.substr(kScheme.size()) : request.header("X-Api-Key")));
  bool known = digests_.empty();
  for (const Digest& digest : digests_) known |= CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0;
  if (!known)
    throw ApiError(401, "the API key is missing or wrong; send it as Authorization: Bearer KEY", "invalid_api_key");
}

void Access::add_cors_headers(const HttpRequest& request, HttpResponse& response) const {
  if (origins_.empty()) return;
  response.headers.emplace("Vary", "Origin");
  const std::string origin = request.header("Origin");
  const auto allows = [&](const std::string& allowed) { return allowed == "*" || allowed == lowercase(origin); };
  if (origin.empty() || std::ranges::none_of(origins_, allows)) return;
  response.headers.insert(
      {{"Access-Control-Allow-Origin", origin}, {"Access-Control-Expose-Headers", "Retry-After, X-Request-Id"}});
  if (request.method != "OPTIONS") return;
  response.headers.insert({{"Access-Control-Allow-Methods", "GET, POST"},
                           {"Access-Control-Allow-Headers", request.header("Access-Control-Request-Headers")},
                           {"Access-Control-Max-Age", "600"}});
}

std::vector<std::string> read_key_file(const std::filesystem::path& path) {
  const std::string text = read_file(path, kMaxKeyFileBytes);
  std::vector<std::string> keys;
  for (const std::string_view line : split(without_byte_order_mark(text), "\r\n")) {
    if (!fits_in_a_header(line) && !line.starts_with('#'))
      fail("{} has a key that is not ASCII; save it as UTF-8", path.string());
    if (!line.starts_with('#')) keys.emplace_back(line);
  }
  if (keys.empty()) fail("{} holds no API key", path.string());
  return keys;
}

}  // namespace shohin::server
