#pragma once

#include "runtime/engine.h"
#include "runtime/sampler.h"

namespace shohin {

// Resets slot 0, continues `prompt` in it, and passes each new token to `take`. It stops when `take` returns false,
// after `max_tokens` tokens, or when the context is full. Returns true if `take` stopped it.
bool generate(Engine& engine, std::span<const Token> prompt, Sampler& sampler, size_t max_tokens,
              const std::function<bool(Token)>& take);

}  // namespace shohin
