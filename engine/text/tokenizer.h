#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "gguf/file.h"
#include "model/config.h"
#include "text/marked_text.h"
#include "text/pre_tokenizer.h"

namespace shohin {

// A byte-level BPE tokenizer that produces the same ids as Hugging Face's tokenizers.
class Tokenizer {
 public:
  static constexpr size_t kMaxTextBytes = size_t{16} << 20;

  // Whether text such as <|im_start|> becomes its control token or stays text.
  enum class Controls : uint8_t { kParse, kAsText };

  explicit Tokenizer(const gguf::File& file);

  std::vector<Token> encode(std::string_view text, Controls controls = Controls::kParse) const;
  // Recognizes control tokens only in the bytes that came from the template.
  std::vector<Token> encode(const MarkedText& marked) const;
  // Prepends the BOS token if the model uses one.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // A token's bytes, which need not be whole UTF-8 characters.
  std::string_view piece(Token token) const { return pieces_.at(static_cast<size_t>(token)); }
  std::string decode(std::span<const Token> tokens) const;
  std::span<const Token> end_tokens() const { return end_tokens_; }
  bool ends_generation(Token token) const;
  // Returns false for control tokens and for the unused tokens that pad the vocabulary.
  bool is_text(Token token) const { return is_text_.at(static_cast<size_t>(token)); }
  // Returns the token for this text, if it encodes to exactly one.
  std::optional<Token> find(std::string_view text) const;
  size_t size() const { return pieces_.size(); }

 private:
  struct Merge {
    uint32_t rank;
    Token result;
  };
  struct AddedToken {
    Token token;
    bool control;
  };

  void read(const gguf::File& file);
  void read_merges(const gguf::File& file, const std::unordered_map<std::string_view, Token>& ids);
  std::optional<Token> added_token_at(const MarkedText& marked, size_t at) const;
  void encode_plain(std::string_view text, std::vector<Token>& out) const;
  void encode_word(std::string_view word, std::vector<Token>& out) const;

  PreTokenizer pre_tokenizer_;
  std::vector<std::string> pieces_;
  std::vector<bool> is_text_;
  std::array<Token, 256> byte_tokens_{};
  std::unordered_map<uint64_t, Merge> merges_;
  std::array<std::vector<AddedToken>, 256> added_by_first_byte_;  // Longest first.
  std::vector<Token> end_tokens_;
  std::optional<Token> prompt_start_;
};

}  // namespace shohin
