// Another server's logprobs against the engine's logits. Few servers score a prompt, so each position is a request.
#include "harness/parity/divergence.h"
#include "harness/parity/extended.h"

namespace shohin::parity {
namespace {

constexpr size_t kAlternatives = 20;
constexpr size_t kMaxPromptTokens = 512;

using Alternatives = std::vector<std::pair<std::string, double>>;

// OpenAI's completions have a map for each token, and llama-server gives chat's lists.
Alternatives alternatives_in(const Json& reply) {
  const auto first = [](const Json& list) -> const Json& {
    return list.is_array() && !list.empty() ? list.front() : member(list, "");
  };
  const Json& logprobs = member(first(member(reply, "choices")), "logprobs");
  Alternatives found;
  for (const auto& item : first(member(logprobs, "top_logprobs")).items()) {
    if (item.value().is_number()) found.emplace_back(item.key(), item.value());
  }
  for (const Json& entry : member(first(member(logprobs, "content")), "top_logprobs")) {
    if (member(entry, "logprob").is_number()) found.emplace_back(text_member(entry, "token"), entry["logprob"]);
  }
  return found;
}

// Over the tokens that both sides can name, and all the others as one.
void compare_alternatives(Divergence& divergence, size_t position, const reference::Vector& ours,
                          const Alternatives& theirs, const std::unordered_map<std::string_view, size_t>& ids) {
  reference::Vector base;
  reference::Vector other;
  double our_rest = 1;
  double their_rest = 1;
  std::pair best(-HUGE_VAL, SIZE_MAX);
  for (const auto& [spelling, logprob] : theirs) {
    const auto id = ids.find(spelling);
    best = std::max(best, {logprob, id != ids.end() ? id->second : SIZE_MAX});
    if (id == ids.end()) continue;
    our_rest -= std::exp(base.emplace_back(ours[id->second]));
    their_rest -= std::exp(other.emplace_back(logprob));
  }
  if (base.empty()) return;
  // Logprobs in floats cannot resolve less.
  base.push_back(std::log(std::max(our_rest, 1e-6)));
  other.push_back(std::log(std::max(their_rest, 1e-6)));
  divergence.add(position, kl_divergence(base, other), best.second == best_token(ours));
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
  for (size_t i = 1; i <= positions; ++i) {
    const std::span<const Token> prefix = std::span(text_).first(std::max(i * length / positions, start + 1));
    const std::string text = tokenizer_.decode(prefix.subspan(start));
    // The server gets text, so only a prefix that gives the same tokens again will do.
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
    compare_alternatives(divergence, prefix.size() - 1, log_probabilities({logits.begin(), logits.end()}),
                         alternatives_in(reply), ids);
  }
  results::Check check = divergence.to_check("parity.server", options_.max_kl);
  if (check.samples.empty()) check.reason = "the server gives no logprobs on /v1/completions";
  return check;
}

}  // namespace shohin::parity
