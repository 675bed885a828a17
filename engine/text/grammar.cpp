#include "text/grammar.h"

#include <xgrammar/xgrammar.h>

#include <algorithm>
#include <set>

#include "platform/strings.h"

namespace shohin {
namespace {

constexpr int kCompilingThreads = 1;
constexpr int64_t kCacheBytes = int64_t{128} << 20;
// Computing the token masks of all states in advance takes that work off the engine's thread, but the time is quadratic
// in the grammar's size. A reply visits few states of a large grammar, so above this size each mask is computed on
// first use.
constexpr size_t kMaxEagerBytes = size_t{32} << 10;
constexpr size_t kRecentLargeGrammars = 4;

// Strips the timestamp and the source location that XGrammar's messages start with.
std::string_view cause_of(const std::exception& error) {
  std::string_view message = error.what();
  if (const size_t place = message.rfind(".cc:"); place != std::string_view::npos) {
    message.remove_prefix(message.find(' ', place) + 1);
  }
  return trim(message.substr(0, 400));
}

}  // namespace

GrammarCompiler::GrammarCompiler(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

GrammarCompiler::~GrammarCompiler() = default;

std::shared_ptr<const Grammar> GrammarCompiler::compile(const std::string& structural_tag) const {
  const std::scoped_lock lock(mutex_);
  if (!eager_) {
    std::vector<std::string> pieces(tokenizer_.size());  // XGrammar never allows a token whose piece is empty.
    for (Token token = 0; static_cast<size_t>(token) < tokenizer_.size(); ++token) {
      if (tokenizer_.is_text(token)) pieces[static_cast<size_t>(token)] = tokenizer_.piece(token);
    }
    const std::set<Token> ends(tokenizer_.end_tokens().begin(), tokenizer_.end_tokens().end());
    const xgrammar::TokenizerInfo info(pieces, xgrammar::VocabType::RAW, {}, std::vector(ends.begin(), ends.end()));
    lazy_ = std::make_unique<xgrammar::GrammarCompiler>(info, kCompilingThreads, true, kCacheBytes, true);
    eager_ = std::make_unique<xgrammar::GrammarCompiler>(info, kCompilingThreads, true, kCacheBytes);
  }
  try {
    if (structural_tag.size() > kMaxEagerBytes) return compile_large(structural_tag);
    return std::make_shared<Grammar>(eager_->CompileStructuralTag(structural_tag));
  } catch (const std::exception& error) {
    fail("the schema or grammar cannot be compiled: {}", cause_of(error));
  }
}

std::shared_ptr<const Grammar> GrammarCompiler::compile_large(const std::string& structural_tag) const {
  const auto known =
      std::ranges::find_if(recent_large_, [&](const auto& kept) { return kept.first == structural_tag; });
  if (known != recent_large_.end()) {
    recent_large_.splice(recent_large_.begin(), recent_large_, known);
  } else {
    recent_large_.emplace_front(structural_tag, std::make_shared<Grammar>(lazy_->CompileStructuralTag(structural_tag)));
    if (recent_large_.size() > kRecentLargeGrammars) recent_large_.pop_back();
  }
  return recent_large_.front().second;
}

GrammarMatcher::GrammarMatcher(const Grammar& grammar)
    : matcher_(std::make_unique<xgrammar::GrammarMatcher>(grammar)),
      mask_(ceil_div(static_cast<size_t>(grammar.GetTokenizerInfo().GetVocabSize()), 32)) {}

GrammarMatcher::~GrammarMatcher() = default;

std::span<uint32_t> GrammarMatcher::allowed() {
  auto words = static_cast<int64_t>(mask_.size());
  DLTensor tensor{mask_.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words};
  matcher_->FillNextTokenBitmask(&tensor);
  return mask_;
}

void GrammarMatcher::accept(Token token) {
  if (!matcher_->AcceptToken(token)) fail("the grammar refused token {}, which its own mask had allowed", token);
}

void GrammarMatcher::restart() { matcher_->Reset(); }

}  // namespace shohin
