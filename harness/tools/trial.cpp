#include "harness/tools/trial.h"

#include <fmt/format.h>

#include "harness/tools/matching.h"
#include "platform/strings.h"
#include "text/text_stream.h"

namespace shohin::tools {
namespace {

std::string difference_from(const Json& reply, const Answer& answer, bool thinking) {
  const Json& calls = member(reply, "tool_calls");
  if (calls.size() != answer.calls.size())
    return fmt::format("made {} calls where {} were expected", answer.calls.size(), calls.size());
  for (size_t i = 0; i < calls.size(); ++i) {
    const Json& function = calls[i]["function"];
    // Keys are sorted before comparing, so their order does not matter, but 5, 5.0 and "5" still differ.
    const auto spelling = [](const std::string& text) { return nlohmann::json::parse(text).dump(); };
    if (function["name"] != answer.calls[i].name ||
        spelling(to_text(function["arguments"])) != spelling(answer.calls[i].arguments)) {
      return fmt::format("called {} {} and not {}", answer.calls[i].name, answer.calls[i].arguments, to_text(function));
    }
  }
  if (trim(answer.content) != text_member(reply, "content"))
    return fmt::format("said \"{}\"", excerpt(answer.content, 80));
  // Some templates never think.
  const bool same =
      trim(answer.reasoning) == (thinking ? text_member(reply, "reasoning_content") : "") || answer.reasoning.empty();
  return same ? "" : fmt::format("reasoned \"{}\"", excerpt(answer.reasoning, 80));
}

std::string missing_from(const Case& of, const Answer& answer) {
  for (const std::string& word : of.answer_has) {
    if (lowercase(answer.content).find(lowercase(word)) != std::string::npos) return "";
  }
  return of.answer_has.empty() ? "" : fmt::format("the answer has none of {}", fmt::join(of.answer_has, ", "));
}

// Finds failures of the request or the protocol, which must be ruled out before the model's choice is judged.
std::pair<Outcome, std::string> request_outcome(const Answer& answer) {
  if (answer.out_of_time) return {Outcome::kTimedOut, "there was no answer in time"};
  if (!answer.error.empty()) return {answer.too_long ? Outcome::kTooLong : Outcome::kProtocolFault, answer.error};
  if (!answer.faults.empty()) return {Outcome::kProtocolFault, fmt::format("{}", fmt::join(answer.faults, "; "))};
  const bool silent = trim(answer.content).empty() && answer.calls.empty();
  if (answer.finish == "length")
    return {Outcome::kStarved, silent ? "the limit came before any answer" : "the limit cut the answer off"};
  if (silent && !answer.reasoning.empty()) return {Outcome::kStarved, "there is reasoning and no answer"};
  return {Outcome::kPassed, ""};
}

}  // namespace

std::string Trial::name() const {
  return fmt::format("{} ({}, {})", of->id, stream ? "streamed" : "whole", thinking ? "thinking" : "not thinking");
}

void Trial::run(const Subject& subject, const std::function<bool()>& give_up) {
  Json body = {{"messages", of->messages},
               {"temperature", 0},
               {"max_tokens", max_tokens},
               {"stream", stream},
               {"chat_template_kwargs", {{"enable_thinking", thinking}}}};
  if (!of->tools.empty()) body["tools"] = of->tools;
  for (Json& message : body["messages"]) {
    if (!thinking && message.is_object()) message.erase("reasoning_content");
  }
  for (const Step& step : of->steps) {
    const Answer answer = subject.chat(body, give_up);
    std::tie(outcome, why) = request_outcome(answer);
    made_call |= outcome == Outcome::kPassed && !answer.calls.empty();
    Match match;
    if (outcome == Outcome::kPassed) {
      match = of->exact_reply.is_null() ? match_calls(answer.calls, step.calls, of->tools)
                                        : Match{difference_from(of->exact_reply, answer, thinking)};
      why = match.complaint.empty() && &step == &of->steps.back() ? missing_from(*of, answer) : match.complaint;
      if (!why.empty()) outcome = Outcome::kWrongChoice;
    }
    if (outcome != Outcome::kPassed) {
      transcript = to_text({{"why", why},
                            {"request", body},
                            {"reply", answer.as_message()},
                            {"finish_reason", answer.finish},
                            {"wire", answer.wire}});
      return;
    }
    body["messages"].push_back(answer.as_message());
    for (size_t call = 0; call < step.results.size(); ++call) {
      body["messages"].push_back(
          {{"role", "tool"}, {"tool_call_id", answer.calls[call].id}, {"content", step.results[match.expected[call]]}});
    }
  }
}

}  // namespace shohin::tools
