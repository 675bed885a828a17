#include "runtime/generate.h"

namespace shohin {

bool generate(Engine& engine, std::span<const Token> prompt, Sampler& sampler, size_t most,
              const std::function<bool(Token)>& take) {
  const Selection selection{.top = sampler.candidates(engine.model().config().vocabulary)};
  engine.reset(0);
  Token token = 0;
  for (size_t made = 0; made < most && engine.length(0) < engine.longest_sequence(); ++made) {
    token = sampler.pick(engine.predict_next(0, made == 0 ? prompt : std::span(&token, 1), selection).top);
    if (!take(token)) return true;
  }
  return false;
}

}  // namespace shohin
