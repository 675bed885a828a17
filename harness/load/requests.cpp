#include "harness/load/requests.h"

#include <array>

namespace shohin::load {
namespace {

constexpr std::array<const char*, 8> kFillerWords = {"the", "old", "tree", "grows", "by", "a", "quiet", "road"};
constexpr size_t kProbeWords = 4 * kFillerWords.size();

}  // namespace

RequestMaker::RequestMaker(const Subject& subject, size_t prompt_tokens, size_t output_tokens)
    : output_tokens_(output_tokens) {
  const auto tokens_with = [&](size_t words) {
    const Answer answer = subject.chat(request(words, 2), {});
    if (!answer.error.empty()) fail("the first request failed: {}", answer.error);
    if (!answer.prompt_tokens || !answer.output_tokens)
      fail("the server's stream has no usage, and chunks are not tokens; it must honour stream_options.include_usage");
    return *answer.prompt_tokens;
  };
  frame_tokens_ = tokens_with(0);
  const auto frame = static_cast<double>(frame_tokens_);
  const double per_word = std::max(1.0, (static_cast<double>(tokens_with(kProbeWords)) - frame) / kProbeWords);
  words_ = static_cast<size_t>(std::max(0L, std::lround((static_cast<double>(prompt_tokens) - frame) / per_word)));
  expected_tokens_ = frame + per_word * static_cast<double>(words_);
}

Json RequestMaker::request(size_t words, size_t output_tokens) {
  std::string text;
  {
    const std::scoped_lock lock(mutex_);
    // A fixed number of digits makes the prompt unique without changing its number of tokens.
    text = fmt::format("{:09}. Go on with this story:", random_() % 1'000'000'000);
  }
  for (size_t i = 0; i < words; ++i) text.append(" ").append(kFillerWords[i % kFillerWords.size()]);
  return {{"messages", Json::array({{{"role", "user"}, {"content", text}}})},
          {"max_tokens", output_tokens},
          {"temperature", 0},
          {"ignore_eos", true},
          {"stream", true},
          {"stream_options", {{"include_usage", true}}}};
}

Json RequestMaker::fresh() { return request(words_, output_tokens_); }

bool RequestMaker::was_cut(const Answer& answer) const {
  return answer.prompt_tokens && static_cast<double>(*answer.prompt_tokens) < 0.95 * expected_tokens_ - 2;
}

std::optional<double> time_per_output_token(const Answer& answer) {
  if (answer.chunk_times.size() < 2 || answer.output_tokens.value_or(0) < 2) return std::nullopt;
  return (answer.chunk_times.back() - answer.chunk_times.front()) / static_cast<double>(*answer.output_tokens - 1);
}

}  // namespace shohin::load
