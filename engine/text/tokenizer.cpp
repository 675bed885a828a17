#include "text/tokenizer.h"

#include <algorithm>
#include <queue>

#include "text/byte_alphabet.h"

namespace shohin {
namespace {

constexpr int64_t kControlType = 3;
constexpr int64_t kUserDefinedType = 4;
constexpr int64_t kUnusedType = 5;
constexpr Token kNoToken = -1;

uint64_t pair_key(Token left, Token right) {
  return (uint64_t{static_cast<uint32_t>(left)} << 32) | static_cast<uint32_t>(right);
}

PreTokenizer read_pre_tokenizer(const gguf::File& file) {
  return file.naming_errors([&] {
    const std::string_view model = file.value("tokenizer.ggml.model").string();
    if (model != "gpt2") fail("the tokenizer model {} is not supported; byte-level BPE (gpt2) is", model);
    return PreTokenizer(file.value("tokenizer.ggml.pre").string());
  });
}

Token read_token_id(const gguf::Value& value, size_t vocab_size) {
  const int64_t id = value.integer();
  if (id < 0 || static_cast<size_t>(id) >= vocab_size) {
    fail("{} is {}, outside the vocabulary of {} tokens", value.key(), id, vocab_size);
  }
  return static_cast<Token>(id);
}

}  // namespace

Tokenizer::Tokenizer(const gguf::File& file) : pre_tokenizer_(read_pre_tokenizer(file)) {
  file.naming_errors([&] { read(file); });
  file.require_unchanged();
}

void Tokenizer::read(const gguf::File& file) {
  const std::vector<std::string_view> spellings = file.value("tokenizer.ggml.tokens").strings();
  const std::vector<int64_t> types = file.value("tokenizer.ggml.token_type").integers();
  if (types.size() != spellings.size()) fail("{} tokens have {} token types", spellings.size(), types.size());

  std::unordered_map<std::string_view, Token> ids(spellings.size());
  pieces_.reserve(spellings.size());
  for (size_t i = 0; i < spellings.size(); ++i) {
    const auto token = static_cast<Token>(i);
    const std::string_view spelling = spellings[i];
    const bool added = types[i] == kControlType || types[i] == kUserDefinedType;
    pieces_.push_back(added ? std::string(spelling) : unspell_bytes(spelling));
    is_text_.push_back(types[i] != kControlType && types[i] != kUnusedType);
    ids.emplace(spelling, token);
    if (!added || spelling.empty()) continue;
    if (find_invalid_utf8(spelling) != std::string_view::npos) fail("corrupt: added token {} is not UTF-8", i);
    added_by_first_byte_[static_cast<uint8_t>(spelling[0])].push_back({token, types[i] == kControlType});
    if (spelling == "<|endoftext|>" || spelling == "<|im_end|>") end_tokens_.push_back(token);
  }
  for (std::vector<AddedToken>& added : added_by_first_byte_) {
    std::sort(added.begin(), added.end(), [this](AddedToken a, AddedToken b) {
      return std::pair(piece(a.token).size(), -a.token) > std::pair(piece(b.token).size(), -b.token);
    });
  }
  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    const auto found = ids.find(spell_bytes(std::string(1, static_cast<char>(byte))));
    byte_tokens_[byte] = found != ids.end() ? found->second : kNoToken;
  }
  read_merges(file, ids);
  if (const gguf::Value* end = file.find("tokenizer.ggml.eos_token_id"))
    end_tokens_.push_back(read_token_id(*end, size()));
  if (file.integer_or("tokenizer.ggml.add_bos_token", 0) != 0) {
    prompt_start_ = read_token_id(file.value("tokenizer.ggml.bos_token_id"), size());
  }
}

void Tokenizer::read_merges(const gguf::File& file, const std::unordered_map<std::string_view, Token>& ids) {
  const std::vector<std::string_view> merges = file.value("tokenizer.ggml.merges").strings();
  merges_.reserve(merges.size());
  for (uint32_t rank = 0; rank < merges.size(); ++rank) {
    const std::string_view merge = merges[rank];
    const size_t space = merge.find(' ', 1);
    if (space == std::string_view::npos) fail("corrupt: merge {} is not two tokens with a space between", rank);
    const auto left = ids.find(merge.substr(0, space));
    const auto right = ids.find(merge.substr(space + 1));
    const auto result = ids.find(std::string(merge).erase(space, 1));
    if (left == ids.end() || right == ids.end() || result == ids.end()) {
      fail("corrupt: merge {} uses or makes a token that is not in the vocabulary", rank);
    }
    merges_.emplace(pair_key(left->second, right->second), Merge{rank, result->second});
  }
}

std::optional<Token> Tokenizer::added_token_at(const MarkedText& marked, size_t at) const {
  const std::string_view text = std::string_view(marked.text()).substr(at);
  for (const AddedToken added : added_by_first_byte_[static_cast<uint8_t>(text[0])]) {
    const std::string_view spelling = piece(added.token);
    if (text.starts_with(spelling) && (!added.control || !marked.any_from_request(at, spelling.size())))
      return added.token;
  }
  return std::nullopt;
}

std::vector<Token> Tokenizer::encode(std::string_view text, Controls controls) const {
  return encode(MarkedText(text, controls == Controls::kAsText));
}

std::vector<Token> Tokenizer::encode(const MarkedText& marked) const {
  const std::string_view text = marked.text();
  if (text.size() > kMaxTextBytes) fail("the text has {} bytes; the limit is {}", text.size(), kMaxTextBytes);
  if (const size_t offset = find_invalid_utf8(text); offset != std::string_view::npos) {
    fail("the text is not valid UTF-8 at byte {}; save it as UTF-8", offset);
  }
  std::vector<Token> tokens;
  size_t plain_start = 0;
  for (size_t at = 0; at < text.size();) {
    const auto added = added_token_at(marked, at);
    if (!added) {
      ++at;
      continue;
    }
    encode_plain(text.substr(plain_start, at - plain_start), tokens);
    tokens.push_back(*added);
    plain_start = at += piece(*added).size();
  }
  encode_plain(text.substr(plain_start), tokens);
  return tokens;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
  std::vector<Token> tokens = encode(text);
  if (prompt_start_) tokens.insert(tokens.begin(), *prompt_start_);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<Token>& out) const {
  const std::string normalized = pre_tokenizer_.normalize(text);
  for (const std::string_view word : pre_tokenizer_.split(normalized)) encode_word(word, out);
}

// Applies the BPE merges in order of rank. The symbols form a linked list and the candidate pairs are in a heap, so a
// word of n bytes takes O(n log n) time.
void Tokenizer::encode_word(std::string_view word, std::vector<Token>& out) const {
  struct Symbol {
    Token token;
    uint32_t previous;
    uint32_t next;
  };
  std::vector<Symbol> symbols;
  symbols.reserve(word.size());
  for (const char byte : word) {
    // SmolLM2 has no token for some control bytes. Hugging Face drops those bytes, and so does this.
    const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
    const auto index = static_cast<uint32_t>(symbols.size());
    if (token != kNoToken) symbols.push_back({token, index - 1, index + 1});
  }
  const auto merge_at = [&](uint32_t left) -> const Merge* {
    if (left >= symbols.size() || symbols[left].next >= symbols.size()) return nullptr;
    const auto found = merges_.find(pair_key(symbols[left].token, symbols[symbols[left].next].token));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using RankAndIndex = std::pair<uint32_t, uint32_t>;
  std::priority_queue<RankAndIndex, std::vector<RankAndIndex>, std::greater<>> candidates;
  const auto consider = [&](uint32_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };

  for (uint32_t i = 0; i < symbols.size(); ++i) consider(i);
  while (!candidates.empty()) {
    const auto [rank, index] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(index);
    if (merge == nullptr || merge->rank != rank) continue;
    Symbol& left = symbols[index];
    symbols[left.next].token = kNoToken;
    left.token = merge->result;
    left.next = symbols[left.next].next;
    if (left.next < symbols.size()) symbols[left.next].previous = index;
    consider(left.previous);
    consider(index);
  }
  for (uint32_t i = 0; i < symbols.size(); i = symbols[i].next) out.push_back(symbols[i].token);
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) text += piece(token);
  return text;
}

std::optional<Token> Tokenizer::find(std::string_view text) const {
  const std::vector<Token> tokens = encode(text);
  return tokens.size() == 1 ? std::optional(tokens.front()) : std::nullopt;
}

bool Tokenizer::ends_generation(Token token) const {
  return std::find(end_tokens_.begin(), end_tokens_.end(), token) != end_tokens_.end();
}

}  // namespace shohin
