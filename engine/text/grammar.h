#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "text/tokenizer.h"

namespace xgrammar {
class CompiledGrammar;
class GrammarCompiler;
class GrammarMatcher;
}  // namespace xgrammar

// Constrained decoding, using XGrammar.
namespace shohin {

using Grammar = xgrammar::CompiledGrammar;

// Compiles and caches grammars. It is thread-safe, and compiles only one at a time, to leave the cores to the engine.
class GrammarCompiler {
 public:
  // The tokenizer must outlive the compiler.
  explicit GrammarCompiler(const Tokenizer& tokenizer);
  ~GrammarCompiler();

  std::shared_ptr<const Grammar> compile(const std::string& structural_tag) const;

 private:
  std::shared_ptr<const Grammar> compile_large(const std::string& structural_tag) const;

  const Tokenizer& tokenizer_;
  mutable std::mutex mutex_;
  // These are created on first use, because sorting a large vocabulary takes time and memory that many servers never
  // need.
  mutable std::unique_ptr<xgrammar::GrammarCompiler> eager_;
  mutable std::unique_ptr<xgrammar::GrammarCompiler> lazy_;
  // XGrammar does not cache the grammars that it compiles lazily, so this list does. The most recent comes first.
  mutable std::list<std::pair<std::string, std::shared_ptr<const Grammar>>> recent_large_;
};

// One reply's position in a grammar.
class GrammarMatcher {
 public:
  explicit GrammarMatcher(const Grammar& grammar);
  ~GrammarMatcher();

  // Returns the mask of tokens that may come next, in the format of LogitsRequest. It is valid until the next call.
  std::span<uint32_t> allowed();
  void accept(Token token);
  void restart();

 private:
  std::unique_ptr<xgrammar::GrammarMatcher> matcher_;
  std::vector<uint32_t> mask_;
};

}  // namespace shohin
