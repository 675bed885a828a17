// Compares another server's logprobs with the engine's logits. Few servers score a prompt, so each position is a
// request.
#include "harness/parity/divergence.h"
#include "harness/parity/extended.h"

namespace shohin::parity {
namespace {

constexpr size_t kAlternatives = 20;
constexpr size_t kMaxPromptTokens = 512;

// Compares the tokens that both sides list, and treats all others as one outcome. Returns false if they share no token.
bool compare_alternatives(Divergence& divergence, size_t position, const reference::Vector& ours, const Json& reply,
                          const std::unordered_map<std::string_view, size_t>& ids) {
  const Json& choices = member(reply, "choices");
  if (!choices.is_array() || choices.empty()) return false;
  const std::vector<TokenLogprobs> theirs = read_logprobs(member(choices.front(), "logprobs"));
  if (theirs.empty()) return false;
  reference::Vector base;
  reference::Vector other;
  for (const auto& [spelling, logprob] : theirs.front().top) {
    if (!ids.contains(spelling)) continue;
    base.push_back(ours[ids.at(spelling)]);
    other.push_back(logprob);
  }
  if (base.empty()) return false;
  const auto best = ids.find(theirs.front().top.front().first);
  divergence.add(position, kl_with_remainder(base, other), best != ids.end() && best->second == best_token(ours));
  return true;
}

// llama-server answers with an error if its one token is a part of a character.
bool may_choose_part_of_a_character(const std::vector<float>& logits, const Tokenizer& tokenizer) {
  constexpr float kNearTie = 0.5F;
  const float best = std::ranges::max(logits);
  for (size_t id = 0; id < std::min(logits.size(), tokenizer.size()); ++id) {
    if (logits[id] > best - kNearTie && find_invalid_utf8(tokenizer.piece(static_cast<Token>(id))) != std::string::npos)
      return true;
  }
  return false;
}

}  // namespace

results::Check ExtendedParity::check_server(size_t positions) {
  const size_t length = std::min({text_.size(), kMaxPromptTokens, model_.config().context_length - 1});
  const size_t start = tokenizer_.encode_prompt("").size();
  Engine engine(model_, plan_with(model_, length));
  progress_.say(engine.plan().describe());
  std::unordered_map<std::string_view, size_t> ids;
  for (size_t id = 0; id < tokenizer_.size(); ++id) ids.emplace(tokenizer_.piece(static_cast<Token>(id)), id);
  Divergence divergence;
  size_t asked = 0;
  size_t compared = 0;
  for (size_t i = 1; i <= positions; ++i) {
    const std::span<const Token> prefix = std::span(text_).first(std::max(i * length / positions, start + 1));
    const std::string text = tokenizer_.decode(prefix.subspan(start));
    // The server is sent text, so a prefix is usable only if it tokenizes to the same tokens again.
    if (prefix.size() == engine.length(0) || find_invalid_utf8(text) != std::string::npos ||
        !std::ranges::equal(tokenizer_.encode_prompt(text), prefix))
      continue;
    progress_.tick(fmt::format("parity.server: at position {} of {}", prefix.size(), length));
    const std::vector<float> logits = engine.predict_next(0, prefix.subspan(engine.length(0)), {}).logits;
    if (may_choose_part_of_a_character(logits, tokenizer_)) continue;
    const Json reply = endpoint_->post(
        "/completions", {{"prompt", text}, {"max_tokens", 1}, {"temperature", 0}, {"logprobs", kAlternatives}});
    if (const Json& counted = member(member(reply, "usage"), "prompt_tokens");
        counted.is_number() && counted != prefix.size()) {
      return {"parity.server", results::Verdict::kFail,
              fmt::format("the server makes {} tokens of a text that has {}; is it the same model?", to_text(counted),
                          prefix.size())};
    }
    ++asked;
    const reference::Vector ours = log_probabilities({logits.begin(), logits.end()});
    compared += compare_alternatives(divergence, prefix.size() - 1, ours, reply, ids) ? 1U : 0U;
  }
  results::Check check = divergence.to_check("parity.server", options_.max_kl);
  if (check.verdict != results::Verdict::kFail && compared < asked) {
    check.verdict = results::Verdict::kInconclusive;
    check.reason =
        fmt::format("the server gives no logprobs on /v1/completions at {} of {} positions", asked - compared, asked);
  }
  return check;
}

}  // namespace shohin::parity
