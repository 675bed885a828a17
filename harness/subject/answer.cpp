#include "harness/subject/answer.h"

#include "platform/fail.h"
#include "platform/strings.h"
#include "text/text_stream.h"

namespace shohin {
namespace {

constexpr size_t kKeptWireBytes = size_t{32} << 10;

std::optional<size_t> count_in(const Json& value) {
  return value.is_number_unsigned() ? std::optional(value.get<size_t>()) : std::nullopt;
}

std::string message_of(const Json& error) {
  return error.is_string() ? error.get<std::string>() : text_member(error, "message");
}

}  // namespace

Json Answer::as_message() const {
  Json message = {{"role", "assistant"}, {"content", content}};
  if (!reasoning.empty()) message["reasoning_content"] = reasoning;
  for (const Call& call : calls) {
    message["tool_calls"].push_back(
        {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
  return message;
}

void AnswerReader::feed(std::string_view bytes, double time) {
  bytes_ += bytes.size();
  if (bytes_ > kMaxBytes) fail("a reply has more than the limit of {} bytes", kMaxBytes);
  answer_.wire += bytes.substr(0, kKeptWireBytes - answer_.wire.size());
  for (size_t end = bytes.find('\n'); stream_ && end != std::string_view::npos; end = bytes.find('\n')) {
    read_line(trim(pending_.append(bytes.substr(0, end))), time);
    pending_.clear();
    bytes.remove_prefix(end + 1);
  }
  pending_ += bytes;
}

void AnswerReader::read_line(std::string_view line, double time) {
  if (!line.starts_with("data:")) return;
  line = trim(line.substr(5));
  done_ = line == "[DONE]";
  if (done_) return;
  if (const auto chunk = try_parse_json(line)) return read_document(*chunk, "delta", time);
  answer_.faults.insert("an event is not JSON in UTF-8");
}

void AnswerReader::read_document(const Json& document, const char* part, double time) {
  if (!member(document, "error").is_null()) answer_.error = "an error event: " + message_of(document["error"]);
  if (const Json& usage = member(document, "usage"); usage.is_object()) {
    answer_.prompt_tokens = count_in(member(usage, "prompt_tokens"));
    answer_.output_tokens = count_in(member(usage, "completion_tokens"));
    answer_.cached_tokens = count_in(member(member(usage, "prompt_tokens_details"), "cached_tokens"));
  }
  if (!answer_.cached_tokens) answer_.cached_tokens = count_in(member(member(document, "timings"), "cache_n"));
  for (const Json& choice : member(document, "choices")) {
    const Json& message = member(choice, part);
    const std::string reasoning =
        text_member(message, message.contains("reasoning_content") ? "reasoning_content" : "reasoning");
    const std::string content = text_member(message, "content") + text_member(choice, "text");
    const Json& calls = member(message, "tool_calls");
    has_role_ |= member(message, "role") == "assistant";
    answer_.reasoning += reasoning;
    answer_.content += content;
    for (const Json& call : calls) read_call(call);
    const bool visible = !content.empty() || !calls.empty();
    if (visible || !reasoning.empty()) answer_.chunk_times.push_back(time);
    if (visible && !answer_.first_visible) answer_.first_visible = time;
    std::ranges::move(read_logprobs(member(choice, "logprobs")), std::back_inserter(answer_.logprobs));
    answer_.finish += text_member(choice, "finish_reason");
  }
}

void AnswerReader::read_call(const Json& call) {
  const size_t index = stream_ ? count_in(member(call, "index")).value_or(SIZE_MAX) : answer_.calls.size();
  if (index > answer_.calls.size()) {
    answer_.faults.insert("a call's index is missing or leaves a gap");
    return;
  }
  if (index == answer_.calls.size()) {
    answer_.calls.emplace_back();
    if (member(call, "type") != "function") answer_.faults.insert("a call's type is not function");
  }
  Answer::Call& known = answer_.calls[index];
  const Json& function = member(call, "function");
  if (!known.id.empty() && !text_member(call, "id").empty()) answer_.faults.insert("a call's id was sent twice");
  if (member(function, "arguments").is_structured()) answer_.faults.insert("a call's arguments are not a string");
  known.id += text_member(call, "id");
  known.name += text_member(function, "name");
  known.arguments += text_member(function, "arguments");
}

void AnswerReader::judge_calls() {
  const auto fault = [this](bool found, const char* what) {
    if (found) answer_.faults.insert(what);
  };
  const std::string& finish = answer_.finish;
  fault(!has_role_, "the reply has no role");
  fault(stream_ && !done_, "the stream does not end with [DONE]");
  fault(finish != "stop" && finish != "length" && finish != "tool_calls" && finish != "content_filter",
        "there is not exactly one finish_reason");
  fault(trim(answer_.content).starts_with("<think>"), "reasoning is in the content");
  // A server may pass on what it has of a call that the limit cut off.
  if (finish == "length") return;
  fault((finish == "tool_calls") == answer_.calls.empty(), "finish_reason and tool_calls disagree");
  fault(answer_.content.find("<tool_call>") != std::string::npos, "tool markup is in the content");
  std::set<std::string> ids;
  for (const Answer::Call& call : answer_.calls) {
    fault(call.id.empty() || !ids.insert(call.id).second, "a call has no id of its own");
    fault(call.name.empty(), "a call has no name");
    fault(!try_parse_json(call.arguments).value_or(Json()).is_object(), "a call's arguments are not a JSON object");
  }
}

Answer AnswerReader::finish(long status, double time) && {
  answer_.seconds = time;
  answer_.status = status;
  if (status != 200) {
    const std::string message = message_of(member(try_parse_json(answer_.wire).value_or(Json()), "error"));
    answer_.error = fmt::format("HTTP {}: {}", status, excerpt(message.empty() ? answer_.wire : message, 300));
    answer_.too_long = status == 400 && (answer_.error.find("context length") != std::string::npos ||
                                         answer_.error.find("context size") != std::string::npos);
    return std::move(answer_);
  }
  if (stream_) {
    read_line(trim(pending_), time);
  } else if (const auto body = try_parse_json(pending_)) {
    read_document(*body, "message", time);
  } else {
    answer_.error = "the reply is not JSON in UTF-8";
  }
  if (answer_.error.empty()) judge_calls();
  return std::move(answer_);
}

}  // namespace shohin
