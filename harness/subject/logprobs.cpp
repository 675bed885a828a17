#include "harness/subject/logprobs.h"

#include <fmt/format.h>

#include <algorithm>

#include "text/pre_tokenizer.h"

namespace shohin {
namespace {

// JSON cannot hold a partial UTF-8 character. Chat completions list such a token's bytes in a separate field, and text
// completions spell it as "bytes:\x..". This returns the second form for both.
std::string token_of(const Json& entry) {
  std::string bytes;
  for (const Json& byte : member(entry, "bytes"))
    bytes += byte.is_number_unsigned() ? static_cast<char>(byte.get<uint8_t>()) : '?';
  if (find_invalid_utf8(bytes) == std::string::npos) return text_member(entry, "token");
  std::string spelling = "bytes:";
  for (const char byte : bytes) spelling += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return spelling;
}

}  // namespace

std::vector<TokenLogprobs> read_logprobs(const Json& logprobs) {
  std::vector<TokenLogprobs> positions;
  for (const Json& entry : member(logprobs, "content")) {
    TokenLogprobs& position = positions.emplace_back(TokenLogprobs{token_of(entry)});
    for (const Json& other : member(entry, "top_logprobs")) {
      if (member(other, "logprob").is_number()) position.top.emplace_back(token_of(other), other["logprob"]);
    }
  }
  const Json& tokens = member(logprobs, "tokens");
  for (const Json& by_token : positions.empty() ? member(logprobs, "top_logprobs") : member(logprobs, "")) {
    const size_t index = positions.size();
    TokenLogprobs& position = positions.emplace_back();
    if (tokens.is_array() && index < tokens.size() && tokens[index].is_string()) position.token = tokens[index];
    for (const auto& item : by_token.items()) {
      if (item.value().is_number()) position.top.emplace_back(item.key(), item.value());
    }
  }
  for (TokenLogprobs& position : positions) {
    std::ranges::sort(position.top, std::greater(), &std::pair<std::string, double>::second);
  }
  return positions;
}

}  // namespace shohin
