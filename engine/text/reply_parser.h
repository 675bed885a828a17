#pragma once

#include "text/text_stream.h"
#include "text/tool_call.h"

namespace shohin {

constexpr std::string_view kThinkOpen = "<think>";
constexpr std::string_view kThinkClose = "</think>";

struct ReplyText {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty(); }
  bool operator==(const ReplyText&) const = default;
};

// Splits a model's output into reasoning, content and tool calls as it streams in. The result does not depend on how
// the bytes are divided among calls of feed(). A tool call is emitted only once it is closed, so an unfinished one is
// dropped.
class ReplyParser {
 public:
  // The state at the end of the prompt. With kEither, the model's first bytes may open a reasoning block.
  enum class Start : uint8_t { kAnswer, kReasoning, kEither };

  // Without tools, tool call markup is plain text. Stop strings apply only to the content. The tools must outlive the
  // parser.
  ReplyParser(Start start, std::span<const Tool> tools, std::vector<std::string> stops);

  // Both functions append to `out`.
  void feed(std::string_view bytes, ReplyText& out);
  void finish(ReplyText& out);

  bool may_open_reasoning() const { return state_ == State::kOpening && pending_.empty(); }
  bool reasoning() const { return state_ == State::kReasoning; }
  // Whether the parser is in the blank line after the reasoning block.
  bool in_gap() const { return state_ == State::kGap; }
  bool stopped() const { return stops_.stopped(); }
  bool has_called() const { return has_called_; }

 private:
  enum class State : uint8_t { kOpening, kReasoning, kGap, kContent, kCall };

  // Each of these consumes what it can from pending_, and returns whether the state changed.
  bool advance(ReplyText& out);
  bool read_opening();
  bool read_reasoning(ReplyText& out);
  bool read_gap();
  bool read_content(ReplyText& out);
  bool read_call_body(ReplyText& out);
  // Moves the text before `tag` into `text`, without any `padding` characters at its end. Returns whether the tag was
  // found.
  bool take_until(std::string_view tag, std::string_view padding, std::string& text);

  State state_;
  std::span<const Tool> tools_;
  Utf8Stream characters_;
  StopFilter stops_;
  std::string pending_;
  size_t gap_left_ = 2;
  size_t searched_ = 0;  // The search for the call's closing tag resumes at this offset.
  bool has_reasoning_ = false;
  bool has_content_ = false;
  bool has_called_ = false;
};

}  // namespace shohin
