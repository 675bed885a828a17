#pragma once

#include "model/config.h"
#include "platform/files.h"
#include "reference/weights.h"

// The file of llama-perplexity's --kl-divergence-base. A chunk's records are the predictions made at the positions
// from its middle to its last but one.
namespace shohin::parity {

// The file does not distinguish log-probabilities below this value.
constexpr double kKlBaseFloor = -16;

constexpr size_t records_per_chunk(size_t chunk) { return chunk - 1 - chunk / 2; }

// Only one flag distinguishes reading from writing. Forgetting it must neither overwrite a file nor look like a
// comparison.
void require_kl_base_replaceable(const std::filesystem::path& path, bool force);

class KlBaseWriter {
 public:
  KlBaseWriter(const std::filesystem::path& path, size_t chunk, size_t vocab_size, std::span<const Token> tokens);
  void add(const reference::Vector& log_probabilities);
  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
};

class KlBaseReader {
 public:
  // Fails unless the file is whole and has this vocabulary.
  KlBaseReader(const std::filesystem::path& path, size_t vocab_size);

  size_t chunk() const { return chunk_; }
  const std::vector<Token>& tokens() const { return tokens_; }
  reference::Vector next();

 private:
  FileHandle file_;
  size_t vocab_size_;
  size_t chunk_ = 0;
  std::vector<Token> tokens_;
  size_t offset_ = 0;
};

}  // namespace shohin::parity
