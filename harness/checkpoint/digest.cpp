#include "harness/checkpoint/digest.h"

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <vector>

#include "platform/fail.h"

namespace shohin::checkpoint {
namespace {

class Digest {
 public:
  explicit Digest(const EVP_MD* kind) { require(context_ ? EVP_DigestInit_ex(context_.get(), kind, nullptr) : 0); }

  Digest& add(Bytes bytes) {
    require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
    return *this;
  }

  Digest& add_file(const std::filesystem::path& path, Progress& progress) {
    FileHandle file(path, FileHandle::Mode::kRead);
    std::vector<uint8_t> piece(size_t{1} << 20);
    size_t done = 0;
    while (const size_t count = file.read(piece)) {
      add(Bytes(piece).first(count));
      done += count;
      progress.tick(fmt::format("hashing: {} of {}", format_bytes(done), format_bytes(file.size())));
    }
    return *this;
  }

  std::string hex() {
    std::array<uint8_t, EVP_MAX_MD_SIZE> value{};
    unsigned length = 0;
    require(EVP_DigestFinal_ex(context_.get(), value.data(), &length));
    std::string text;
    for (const uint8_t byte : std::span(value).first(length)) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  static void require(int status) {
    if (status != 1) fail("OpenSSL could not compute a hash");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string sha256(Bytes bytes) { return Digest(EVP_sha256()).add(bytes).hex(); }

std::string sha256_of_file(const std::filesystem::path& path, Progress& progress) {
  return Digest(EVP_sha256()).add_file(path, progress).hex();
}

std::string git_blob_id_of_file(const std::filesystem::path& path, Progress& progress) {
  const std::string header = fmt::format("blob {}{}", std::filesystem::file_size(path), '\0');
  return Digest(EVP_sha1()).add(bytes_of(header)).add_file(path, progress).hex();
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

}  // namespace shohin::checkpoint
