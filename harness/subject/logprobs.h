#pragma once

#include <vector>

#include "text/json.h"

namespace shohin {

// One generated token, with the most likely tokens at its position. Tokens are text, as the server spells them.
struct TokenLogprobs {
  std::string token;
  std::vector<std::pair<std::string, double>> top;  // With their logprobs, most likely first.
};

// Reads a choice's `logprobs` in the form of chat completions or in that of text completions.
std::vector<TokenLogprobs> read_logprobs(const Json& logprobs);

}  // namespace shohin
