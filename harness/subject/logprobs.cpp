#include "harness/subject/logprobs.h"

#include <algorithm>

namespace shohin {

std::vector<TokenLogprobs> read_logprobs(const Json& logprobs) {
  std::vector<TokenLogprobs> positions;
  for (const Json& entry : member(logprobs, "content")) {
    TokenLogprobs& position = positions.emplace_back(TokenLogprobs{text_member(entry, "token")});
    for (const Json& other : member(entry, "top_logprobs")) {
      if (member(other, "logprob").is_number())
        position.top.emplace_back(text_member(other, "token"), other["logprob"]);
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
