#include "text/reply_parser.h"

namespace shohin {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

}  // namespace

ReplyParser::ReplyParser(Start start, std::span<const Tool> tools, std::vector<std::string> stops)
    : state_(start == Start::kAnswer   ? State::kContent
             : start == Start::kEither ? State::kOpening
                                       : State::kReasoning),
      tools_(tools),
      stops_(std::move(stops)) {}

void ReplyParser::feed(std::string_view bytes, ReplyText& out) {
  pending_ += characters_.feed(bytes);
  while (!stopped() && advance(out)) {
  }
}

void ReplyParser::finish(ReplyText& out) {
  pending_ += characters_.finish();
  feed("", out);
  if (state_ == State::kReasoning) {
    out.reasoning += pending_.substr(0, pending_.find_last_not_of('\n') + 1);
  } else if (state_ != State::kCall && (!has_called_ || pending_.find_first_not_of(kSpace) != std::string::npos)) {
    out.content += stops_.feed(pending_);
  }
  out.content += stops_.flush();
  pending_.clear();
}

bool ReplyParser::advance(ReplyText& out) {
  switch (state_) {
    case State::kOpening:
      return read_opening();
    case State::kReasoning:
      return read_reasoning(out);
    case State::kGap:
      return read_gap();
    case State::kContent:
      return read_content(out);
    case State::kCall:
      return read_call_body(out);
  }
  return false;
}

bool ReplyParser::take_until(std::string_view tag, std::string_view padding, std::string& text) {
  const size_t at = pending_.find(tag);
  const bool found = at != std::string::npos;
  text = pending_.substr(0, found ? at : pending_.size() - partial_match(pending_, tag));
  text.resize(text.find_last_not_of(padding) + 1);
  pending_.erase(0, found ? at + tag.size() : text.size());
  return found;
}

bool ReplyParser::read_opening() {
  const bool opens = pending_.starts_with(kThinkOpen);
  if (!opens && kThinkOpen.starts_with(pending_)) return false;
  if (opens) pending_.erase(0, kThinkOpen.size());
  state_ = opens ? State::kReasoning : State::kContent;
  return true;
}

bool ReplyParser::read_reasoning(ReplyText& out) {
  if (!has_reasoning_) pending_.erase(0, pending_.find_first_not_of('\n'));
  std::string text;
  if (take_until(kThinkClose, "\n", text)) state_ = State::kGap;
  has_reasoning_ |= !text.empty();
  out.reasoning += text;
  return state_ == State::kGap;
}

bool ReplyParser::read_gap() {
  for (; gap_left_ > 0 && pending_.starts_with('\n'); --gap_left_) pending_.erase(0, 1);
  if (gap_left_ == 0 || !pending_.empty()) state_ = State::kContent;
  return state_ == State::kContent;
}

bool ReplyParser::read_content(ReplyText& out) {
  if (has_called_ && !has_content_) pending_.erase(0, pending_.find_first_not_of(kSpace));
  std::string text;
  if (tools_.empty()) {
    text.swap(pending_);
  } else if (take_until(kCallOpen, kSpace, text)) {
    state_ = State::kCall;
    searched_ = 0;
  }
  has_content_ |= !text.empty();
  out.content += stops_.feed(text);
  if (state_ == State::kCall) out.content += stops_.flush();
  return state_ == State::kCall;
}

bool ReplyParser::read_call_body(ReplyText& out) {
  for (size_t end = pending_.find(kCallClose, searched_); end != std::string::npos;
       end = pending_.find(kCallClose, searched_)) {
    searched_ = end + kCallClose.size();
    CallReading reading = read_call(std::string_view(pending_).substr(0, end), tools_);
    if (reading.status == CallReading::Status::kInsideValue) continue;
    if (reading.status == CallReading::Status::kComplete) {
      out.calls.push_back(std::move(reading.call));
      has_called_ = true;
    } else {
      out.content += stops_.feed(std::string(kCallOpen) + pending_.substr(0, searched_));
      has_content_ = true;
    }
    pending_.erase(0, searched_);
    state_ = State::kContent;
    return true;
  }
  searched_ = pending_.size() - partial_match(pending_, kCallClose);
  return false;
}

}  // namespace shohin
