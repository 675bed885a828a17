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

// Constrained decoding, by XGrammar.
namespace shohin {

using Grammar = xgrammar::CompiledGrammar;

// May be shared by threads. It remembers recent grammars, and compiles one at a time so as to leave the cores to the
// engine.
class GrammarCompiler {
 public:
  // The tokenizer outlives the compiler.
  explicit GrammarCompiler(const Tokenizer& tokenizer);
  ~GrammarCompiler();

  std::shared_ptr<const Grammar> compile(const std::string& structural_tag) const;

 private:
  std::shared_ptr<const Grammar> compile_large(const std::string& structural_tag) const;

  const Tokenizer& tokenizer_;
  mutable std::mutex mutex_;
  // Sorting a large vocabulary takes time and memory, which a server that is never asked for a grammar can save.
  mutable std::unique_ptr<xgrammar::GrammarCompiler> eager_;
  mutable std::unique_ptr<xgrammar::GrammarCompiler> lazy_;
  // XGrammar itself keeps no grammar that it compiles lazily. The latest is first.
  mutable std::list<std::pair<std::string, std::shared_ptr<const Grammar>>> recent_large_;
};

// One reply's place in a grammar.
class GrammarMatcher {
 public:
  explicit GrammarMatcher(const Grammar& grammar);
  ~GrammarMatcher();

  // A mask of the tokens that may come next, as LogitsRequest takes it. It is good until the next call.
  std::span<uint32_t> allowed();
  void accept(Token token);
  void restart();

 private:
  std::unique_ptr<xgrammar::GrammarMatcher> matcher_;
  std::vector<uint32_t> mask_;
};

}  // namespace shohin
