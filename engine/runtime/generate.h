#pragma once

#include "runtime/engine.h"
#include "runtime/sampler.h"

namespace shohin {

// Continues `prompt` in an empty slot 0 and hands over each token, until `take` returns false, `max_tokens` have been
// made or the context is full. Returns whether it was `take` that ended it.
bool generate(Engine& engine, std::span<const Token> prompt, Sampler& sampler, size_t max_tokens,
              const std::function<bool(Token)>& take);

}  // namespace shohin
