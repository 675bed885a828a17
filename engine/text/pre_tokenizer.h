#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shohin {

// Splits text into the words that BPE is applied to, by the rules that the key tokenizer.ggml.pre names.
class PreTokenizer {
 public:
  explicit PreTokenizer(std::string_view name);
  PreTokenizer(PreTokenizer&&) noexcept;
  ~PreTokenizer();

  // Applies NFC for the Qwen vocabularies, as Hugging Face's tokenizers do.
  std::string normalize(std::string_view text) const;
  // The text must be valid UTF-8.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  class Pattern;

  bool composes_ = false;
  std::vector<Pattern> patterns_;  // Each pattern splits the pieces from the previous one.
};

// Returns the offset of the first byte that is not valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

}  // namespace shohin
