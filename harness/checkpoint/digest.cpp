#include "harness/checkpoint/digest.h"

#include <openssl/evp.h>

#include <array>
#include <memory>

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

  Digest& add_file(const auto& file, Progress& progress, const std::function<void(Bytes)>& after_piece = {}) {
    constexpr size_t kPieceBytes = size_t{1} << 20;
    const Bytes all = file.bytes();
    for (size_t done = 0; done < all.size(); done += kPieceBytes) {
      progress.tick(fmt::format("hashing: {} of {}", format_bytes(done), format_bytes(all.size())));
      const Bytes piece = all.subspan(done, std::min(kPieceBytes, all.size() - done));
      add(file.copy(piece));
      if (after_piece) after_piece(piece);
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

std::string sha256_of_file(const MappedFile& file, Progress& progress) {
  return Digest(EVP_sha256()).add_file(file, progress).hex();
}

std::string sha256_of_file(const gguf::File& file, Progress& progress, const std::function<void(Bytes)>& after_piece) {
  return Digest(EVP_sha256()).add_file(file, progress, after_piece).hex();
}

std::string git_blob_id_of_file(const MappedFile& file, Progress& progress) {
  const std::string header = fmt::format("blob {}{}", file.bytes().size(), '\0');
  return Digest(EVP_sha1()).add(bytes_of(header)).add_file(file, progress).hex();
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

}  // namespace shohin::checkpoint
