#include "harness/gate/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "harness/parity/divergence.h"
#include "platform/strings.h"

namespace shohin::gate {
namespace {

constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

// Some engines give no text for a control token, and no bytes for a part of a character.
bool is_identifiable(std::string_view token) {
  return !token.empty() && token.find(kReplacementCharacter) == std::string_view::npos;
}

// Whether every engine spells the token in this way.
bool has_common_spelling(std::string_view token) {
  return is_identifiable(token) && !token.starts_with("bytes:") && !token.starts_with("<|");
}

std::optional<double> logprob_of(const TokenLogprobs& position, std::string_view token) {
  const auto found = std::ranges::find(position.top, token, &std::pair<std::string, double>::first);
  return found != position.top.end() ? std::optional(found->second) : std::nullopt;
}

// Over the tokens that `base` lists, and all others as one. A token that `other` does not list is at most as likely
// there as the last one that it does list.
double kl_of_top(const TokenLogprobs& base, const TokenLogprobs& other) {
  reference::Vector base_logprobs;
  reference::Vector other_logprobs;
  for (const auto& [token, logprob] : base.top) {
    if (!has_common_spelling(token) || logprob_of(base, token) != logprob) continue;
    base_logprobs.push_back(logprob);
    other_logprobs.push_back(logprob_of(other, token).value_or(std::min(logprob, other.top.back().second)));
  }
  return std::max(0.0, parity::kl_with_remainder(base_logprobs, other_logprobs));
}

// By how much `position` prefers its own choice to `token`. The end of a reply is the empty token.
double margin_over(const TokenLogprobs& position, std::string_view token) {
  const double best = position.top.front().second;
  if (const auto logprob = logprob_of(position, token); logprob && is_identifiable(token)) return best - *logprob;
  for (const auto& [other, logprob] : position.top) {
    if (!has_common_spelling(token) && !has_common_spelling(other) && other != position.token) return best - logprob;
  }
  return HUGE_VAL;
}

std::string_view without_cut_character(std::string_view text) {
  while (text.ends_with(kReplacementCharacter)) text.remove_suffix(kReplacementCharacter.size());
  return trim(text);
}

}  // namespace

bool has_logprobs(const Answer& answer) {
  // A grammar may leave only one token to choose at some positions.
  const auto alternatives = [](const TokenLogprobs& position) { return position.top.size(); };
  return !answer.logprobs.empty() && alternatives(std::ranges::min(answer.logprobs, {}, alternatives)) > 0 &&
         alternatives(std::ranges::max(answer.logprobs, {}, alternatives)) > 1;
}

TokenAgreement compare_tokens(const Answer& baseline, const Answer& candidate) {
  using Ending = TokenAgreement::Ending;
  TokenAgreement agreement;
  const size_t shared = std::min(baseline.logprobs.size(), candidate.logprobs.size());
  for (size_t i = 0; i < shared; ++i) {
    const TokenLogprobs& before = baseline.logprobs[i];
    const TokenLogprobs& after = candidate.logprobs[i];
    agreement.kl.push_back((kl_of_top(before, after) + kl_of_top(after, before)) / 2);
    if (before.token == after.token && is_identifiable(before.token)) continue;
    if (same_reply(baseline, candidate)) return agreement;
    const bool may_be_the_same = !has_common_spelling(before.token) && !has_common_spelling(after.token) &&
                                 (!is_identifiable(before.token) || !is_identifiable(after.token));
    agreement.ending = may_be_the_same ? Ending::kLostTrack : Ending::kDiverged;
    if (!may_be_the_same)
      agreement.margin = std::max(margin_over(before, after.token), margin_over(after, before.token));
    return agreement;
  }
  // Some engines list the token that ends a reply and others do not, so the lengths alone say nothing.
  if (baseline.logprobs.size() == candidate.logprobs.size() || same_reply(baseline, candidate)) return agreement;
  const bool candidate_ended = candidate.logprobs.size() == shared;
  const Answer& ended = candidate_ended ? candidate : baseline;
  const Answer& longer = candidate_ended ? baseline : candidate;
  if (longer.logprobs.size() == shared + 1 && !has_common_spelling(longer.logprobs[shared].token)) return agreement;
  agreement.ending = Ending::kDiverged;
  agreement.margin = ended.finish == "length" ? HUGE_VAL : margin_over(longer.logprobs[shared], "");
  return agreement;
}

std::string calls_of(const Answer& answer) {
  std::vector<std::string> calls;
  for (const Answer::Call& call : answer.calls) {
    const std::optional<Json> arguments = try_parse_json(call.arguments);
    // The plain JSON type sorts its keys.
    calls.push_back(fmt::format("{}({})", call.name, arguments ? nlohmann::json(*arguments).dump() : call.arguments));
  }
  return fmt::format("{}", fmt::join(calls, " "));
}

std::string text_of(const Answer& answer) {
  std::vector<std::string> parts = {std::string(trim(answer.reasoning)), std::string(trim(answer.content)),
                                    calls_of(answer)};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " "));
}

bool same_reply(const Answer& baseline, const Answer& candidate) {
  if (baseline.finish != "length" || candidate.finish != "length") {
    return text_of(baseline) == text_of(candidate) && trim(baseline.reasoning) == trim(candidate.reasoning);
  }
  const auto before_any_call = [](const Answer& answer) {
    return without_cut_character(std::string_view(answer.content).substr(0, answer.content.find("<tool_call>")));
  };
  return trim(baseline.reasoning) == trim(candidate.reasoning) &&
         before_any_call(baseline) == before_any_call(candidate);
}

size_t common_words(const Answer& baseline, const Answer& candidate) {
  const std::string before = text_of(baseline);
  const std::string after = text_of(candidate);
  const std::vector<std::string_view> words = split(before, " \n");
  const std::vector<std::string_view> other_words = split(after, " \n");
  return static_cast<size_t>(std::ranges::mismatch(words, other_words).in1 - words.begin());
}

}  // namespace shohin::gate
