#pragma once

#include "conversation/tokenized_request.h"

namespace shohin {

// Logits here are logs of probabilities.
struct ScoredToken {
  Candidate chosen;
  std::vector<Candidate> top;
};

ScoredToken score_token(Candidate chosen, const LogitsOutput& logits_output, size_t top);

// What a reply has added. Joined, the pieces are the whole.
struct Delta {
  ReplyText text;
  std::vector<ScoredToken> scores;

  Delta& operator+=(const Delta& more);
};

enum class Finish : uint8_t { kNotYet, kStop, kLength, kToolCalls };
// As OpenAI spells it.
std::string_view name_of(Finish finish);

// One reply in the making: it samples, obeys the grammar, closes the reasoning at its budget and parses the result.
// Whoever has logits drives it, by logits_request() and take() in turn.
class OutputProcessor {
 public:
  // Choices of one turn differ in their seeds. The tokenizer outlives the reply.
  OutputProcessor(const Tokenizer& tokenizer, std::shared_ptr<const TokenizedRequest> tokenized, size_t choice = 0);

  const TokenizedRequest& tokenized() const { return *tokenized_; }
  LogitsRequest logits_request();
  // Gives the tokens that follow, or none once the reply is finished.
  std::vector<Token> take(const LogitsOutput& logits_output);

  // What is new since the last call.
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
  std::vector<Token> closing_;  // Ends the reasoning,
  std::vector<Token> gap_;      // and this blank line follows.
  std::vector<Adjustment> adjustments_;
  std::vector<Token> tokens_;
  size_t reasoning_tokens_ = 0;
  Delta delta_;
  Finish finish_ = Finish::kNotYet;
};

}  // namespace shohin
