#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shohin {

// Cuts text into the pieces that BPE works on, by the rules that tokenizer.ggml.pre names.
class PreTokenizer {
 public:
  explicit PreTokenizer(std::string_view name);
  PreTokenizer(PreTokenizer&&) noexcept;
  ~PreTokenizer();

  // NFC for the Qwen vocabularies, as in Hugging Face's tokenizers.
  std::string normalize(std::string_view text) const;
  // The text must be valid UTF-8.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  class Pattern;

  bool composes_ = false;
  std::vector<Pattern> patterns_;  // Each cuts the pieces of the one before.
};

// The offset of the first byte that is not part of valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

}  // namespace shohin
