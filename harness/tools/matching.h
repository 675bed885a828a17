#pragma once

#include "harness/subject/answer.h"

namespace shohin::tools {

// Among a parameter's allowed values, the empty string stands for leaving it out.
inline bool means_left_out(const Json& allowed) {
  return allowed.is_string() && allowed.get_ref<const std::string&>().empty();
}

struct Match {
  std::string complaint;         // Empty if the calls are the expected ones, in any order.
  std::vector<size_t> expected;  // If they match, the index of the expected call for each call.
};

// By BFCL's rules. `expected` is a Step's calls, and `tools` is as in a request.
Match match_calls(const std::vector<Answer::Call>& calls, const Json& expected, const Json& tools);

}  // namespace shohin::tools
