#pragma once

#include "conversation/tokenized_request.h"

namespace shohin {

// A token and its top alternatives. The `logit` fields hold log-probabilities.
struct ScoredToken {
  Candidate chosen;
  std::vector<Candidate> top;
};

ScoredToken score_token(Candidate chosen, const LogitsOutput& logits_output, size_t top);

// An increment of a reply. Concatenating all the deltas gives the whole reply.
struct Delta {
  ReplyText text;
  std::vector<ScoredToken> scores;

  Delta& operator+=(const Delta& more);
};

enum class Finish : uint8_t { kNotYet, kStop, kLength, kToolCalls };
// Returns OpenAI's finish_reason.
std::string_view name_of(Finish finish);

// Generates one reply from logits. It samples tokens, enforces the grammar and the reasoning budget, and parses the
// text. The caller alternates between logits_request() and take().
class OutputProcessor {
 public:
  // Each choice of a request uses a different seed. The tokenizer must outlive this object.
  OutputProcessor(const Tokenizer& tokenizer, std::shared_ptr<const TokenizedRequest> tokenized, size_t choice = 0);

  const TokenizedRequest& tokenized() const { return *tokenized_; }
  LogitsRequest logits_request();
  // Returns the next tokens to run, usually one, or none if the reply is finished.
  std::vector<Token> take(const LogitsOutput& logits_output);

  // Returns the output produced since the last call.
  Delta drain() { return std::exchange(delta_, {}); }
  Finish finish() const { return finish_; }
  size_t tokens() const { return tokens_.size(); }
  size_t reasoning_tokens() const { return reasoning_tokens_; }

 private:
  bool must_close_reasoning() const;
  void choose(const LogitsOutput& logits_output);
  void append(Token token);
  void force(std::span<const Token> tokens);
  void end(Finish finish);

  const Tokenizer& tokenizer_;
  std::shared_ptr<const TokenizedRequest> tokenized_;
  const ReplyOptions& options_;
  Sampler sampler_;
  ReplyParser parser_;
  std::optional<GrammarMatcher> matcher_;
  std::vector<Token> closing_;  // The tokens that close the reasoning.
  std::vector<Token> gap_;      // The blank line that follows them.
  std::vector<Adjustment> adjustments_;
  std::vector<Token> tokens_;
  size_t reasoning_tokens_ = 0;
  Delta delta_;
  Finish finish_ = Finish::kNotYet;
};

}  // namespace shohin
