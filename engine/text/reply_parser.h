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

// Sorts a model's bytes into reasoning, content and tool calls as they come, with the same result wherever they were
// cut. A call comes out whole once it is closed, and not at all if the reply ends inside it.
class ReplyParser {
 public:
  // Where the prompt leaves the model. With kEither it may open a reasoning block with its first bytes.
  enum class Start : uint8_t { kAnswer, kReasoning, kEither };

  // Without tools, call markup is text. Stop strings apply to the content. The tools outlive the parser.
  ReplyParser(Start start, std::span<const Tool> tools, std::vector<std::string> stops);

  // Both add to `out`.
  void feed(std::string_view bytes, ReplyText& out);
  void finish(ReplyText& out);

  bool may_open_reasoning() const { return state_ == State::kOpening && pending_.empty(); }
  bool reasoning() const { return state_ == State::kReasoning; }
  // In the blank line after the reasoning block.
  bool in_gap() const { return state_ == State::kGap; }
  bool stopped() const { return stops_.stopped(); }
  bool has_called() const { return has_called_; }

 private:
  enum class State : uint8_t { kOpening, kReasoning, kGap, kContent, kCall };

  // Each takes what it can from pending_, and says whether the state has changed.
  bool advance(ReplyText& out);
  bool read_opening();
  bool read_reasoning(ReplyText& out);
  bool read_gap();
  bool read_content(ReplyText& out);
  bool read_call_body(ReplyText& out);
  // Moves the text before `tag` to `text`, without the `padding` next to the tag. Says whether the tag has come.
  bool take_until(std::string_view tag, std::string_view padding, std::string& text);

  State state_;
  std::span<const Tool> tools_;
  Utf8Stream characters_;
  StopFilter stops_;
  std::string pending_;
  size_t gap_left_ = 2;
  size_t searched_ = 0;  // No tag that closes the call starts before this.
  bool has_reasoning_ = false;
  bool has_content_ = false;
  bool has_called_ = false;
};

}  // namespace shohin
