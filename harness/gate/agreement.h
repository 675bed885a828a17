#pragma once

#include "harness/subject/answer.h"

// How far two greedy replies to one prompt agree.
namespace shohin::gate {

// While two greedy replies have the same tokens, their next-token distributions are conditioned on the same tokens.
// So they are compared up to and including the first position at which the replies choose differently.
struct TokenAgreement {
  enum class Ending : uint8_t {
    kSameTokens,
    kDiverged,
    kLostTrack,  // The replies differ somewhere after a token that a side did not spell out.
  };

  std::vector<double> kl;  // For each of those positions, in nats.
  Ending ending = Ending::kSameTokens;
  // Where they diverge, the most by which either side prefers its own token to the other's, as a logprob.
  double margin = 0;
};
TokenAgreement compare_tokens(const Answer& baseline, const Answer& candidate);

bool has_logprobs(const Answer& answer);
// Tool calls with their arguments in one spelling.
std::string calls_of(const Answer& answer);
// The reasoning, the content and the calls as one text.
std::string text_of(const Answer& answer);
// A reply that ran into the token limit may end in a part of a character or of a call, which servers treat differently.
bool same_reply(const Answer& baseline, const Answer& candidate);
// The number of words with which both replies start.
size_t common_words(const Answer& baseline, const Answer& candidate);

}  // namespace shohin::gate
