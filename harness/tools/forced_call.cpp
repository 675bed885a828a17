#include "harness/tools/forced_call.h"

namespace shohin::tools {

results::Check check_forced_call(const Subject& subject, const std::function<bool()>& give_up) {
  // The one argument has two values, so that even a weak model gets to the end of the call.
  Json body = Json::parse(R"({"messages": [{"role": "user", "content": "Turn the lamp on."}], "temperature": 0,
      "max_tokens": 1, "chat_template_kwargs": {"enable_thinking": false}})");
  const Answer without_tools = subject.chat(body, give_up);
  body.update(Json::parse(R"({"max_tokens": 256, "tool_choice": "required", "parallel_tool_calls": false,
      "tools": [{"type": "function", "function": {"name": "set_lamp", "description": "Turns the lamp on or off.",
      "parameters": {"type": "object", "properties": {"state": {"type": "string", "enum": ["on", "off"]}},
                     "required": ["state"], "additionalProperties": false}}}]})"));
  const Answer forced = subject.chat(body, give_up);

  results::Check check{"tools.protocol", results::Verdict::kFail};
  if (forced.prompt_tokens && without_tools.prompt_tokens && forced.prompt_tokens <= without_tools.prompt_tokens) {
    check.reason = "a prompt with tools is no longer than one without, so the chat template drops them";
  } else if (!forced.faults.empty()) {
    check.reason = fmt::format("a forced call has a fault: {}", fmt::join(forced.faults, "; "));
  } else if (forced.calls.empty() || forced.finish != "tool_calls") {
    check.verdict = results::Verdict::kInconclusive;
    check.reason = "no reply had a tool call, not even one that tool_choice required";
    if (!forced.error.empty()) check.reason += ": " + forced.error;
  } else {
    check.verdict = results::Verdict::kPass;
    check.reason = "the model chose no call, and a forced one was well-formed";
    return check;
  }
  check.transcripts.push_back(
      {"forced call", to_text({{"why", check.reason}, {"request", body}, {"wire", forced.wire}})});
  return check;
}

}  // namespace shohin::tools
