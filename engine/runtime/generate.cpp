#include "runtime/generate.h"

namespace shohin {

bool generate(Engine& engine, std::span<const Token> prompt, Sampler& sampler, size_t max_tokens,
              const std::function<bool(Token)>& take) {
  const LogitsRequest logits_request{.top = sampler.candidates(engine.model().config().vocab_size)};
  engine.reset(0);
  Token token = 0;
  for (size_t made = 0; made < max_tokens && engine.length(0) < engine.max_sequence_length(); ++made) {
    token = sampler.pick(engine.predict_next(0, made == 0 ? prompt : std::span(&token, 1), logits_request).top);
    if (!take(token)) return true;
  }
  return false;
}

}  // namespace shohin
