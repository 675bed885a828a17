#include "harness/gate/prompts.h"

#include <array>

#include "harness/checkpoint/digest.h"

namespace shohin::gate {
namespace {

// Some servers allow no more than this.
constexpr size_t kTopLogprobs = 10;

// Everyday words in an order that does not repeat, about one token each.
std::string filler(size_t words) {
  constexpr std::array<const char*, 17> kWords = {"tree", "pine", "maple",  "moss",   "stone", "water",
                                                  "leaf", "root", "branch", "garden", "river", "cloud",
                                                  "rain", "wind", "light",  "table",  "door"};
  std::string text;
  for (size_t i = 0; i < words; ++i) text.append(i == 0 ? "" : " ").append(kWords[(i * i + i / 5) % kWords.size()]);
  return text;
}

Json message(const char* role, const std::string& content) { return {{"role", role}, {"content", content}}; }

Json chat_request(Json messages, size_t max_tokens = 24) {
  return {{"messages", std::move(messages)},
          {"max_tokens", max_tokens},
          {"temperature", 0},
          {"logprobs", true},
          {"top_logprobs", kTopLogprobs},
          {"chat_template_kwargs", {{"enable_thinking", false}}}};
}

Json question(const std::string& text, size_t max_tokens = 24) {
  return chat_request(Json::array({message("user", text)}), max_tokens);
}

Json text_request(const std::string& text) {
  return {{"prompt", text}, {"max_tokens", 16}, {"temperature", 0}, {"logprobs", kTopLogprobs}};
}

Json streamed(Json request) {
  request["stream"] = true;
  request["stream_options"] = {{"include_usage", true}};
  return request;
}

Json with_add_tool(Json request) {
  request["max_tokens"] = 96;
  request["tools"] = Json::parse(R"([{"type": "function", "function": {"name": "add", "description": "Add two integers",
      "parameters": {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
                     "required": ["a", "b"]}}}])");
  return request;
}

std::vector<Prompt> tool_prompts() {
  const Json call = Json::parse(R"({"role": "assistant", "content": "", "tool_calls": [{"id": "call_0",
      "type": "function", "function": {"name": "add", "arguments": "{\"a\": 31, \"b\": 11}"}}]})");
  const Json result = {{"role", "tool"}, {"tool_call_id", "call_0"}, {"content", "42"}};
  return {{"tool call", with_add_tool(question("Add 17 and 25.")), "17"},
          {"tool result", with_add_tool(chat_request(Json::array({message("user", "Add 31 and 11."), call, result}))),
           "42"},
          {"long tool call",
           with_add_tool(chat_request(Json::array({message("system", filler(300)), message("user", "Add 58 and 3.")}))),
           "58"}};
}

// A server that does not know logprobs may refuse the field.
Answer ask_one(const Endpoint& server, const Prompt& prompt, double max_seconds) {
  const Stopwatch watch;
  const auto give_up = [&] { return watch.seconds() > max_seconds; };
  const auto send = [&](const Json& request) {
    return prompt.is_chat() ? server.chat(request, give_up) : server.complete(request, give_up);
  };
  Answer answer = send(prompt.request);
  if (answer.status < 400 || answer.too_long) return answer;
  Json plain = prompt.request;
  plain.erase("logprobs");
  plain.erase("top_logprobs");
  return send(plain);
}

std::string hash_of(const Prompt& prompt) { return checkpoint::sha256(bytes_of(to_text(prompt.request))); }

}  // namespace

std::string Prompt::shown() const {
  return is_chat() ? text_member(request["messages"].back(), "content") : text_member(request, "prompt");
}

std::vector<Prompt> fixed_prompts(bool with_tools) {
  // The long chat spans two prefill batches of the default size, and a dozen KV pages.
  const Json long_chat =
      Json::array({message("user", "My code word is lantern."), message("assistant", "I will remember it."),
                   message("user", "Repeat after me: " + filler(290)), message("assistant", filler(290)),
                   message("user", "What is my code word?")});
  std::vector<Prompt> prompts = {
      {"greeting", question("Hi")},
      {"capital", question("Name the capital of Japan."), "Tokyo"},
      {"counting", question("Count from 4 to 15.", 48), "13"},
      {"streamed copy", streamed(question("Repeat after me: " + filler(24), 40))},
      {"system prompt",
       chat_request(Json::array({message("system", "Be brief."),
                                 message("user", "Give this as JSON: Mira is 62 years old and lives in Tokyo.")}),
                    40),
       "62"},
      {"non-ASCII text", question("Repeat after me: café naïve こんにちは tree", 32), "naïve こんにちは"},
      {"long chat", chat_request(long_chat), "lantern"},
      {"story", text_request("A small tree in a shallow pot needs water almost every day. The grower")},
      {"code", text_request("def median(values):\n    ordered = sorted(values)\n    middle =")},
      {"numbers", text_request("21, 22, 23, 24, 25, 26,")},
      {"long text", text_request(filler(200) + "\n" + filler(180))}};
  if (with_tools) std::ranges::move(tool_prompts(), std::back_inserter(prompts));
  return prompts;
}

Answers ask(const Endpoint& server, std::span<const Prompt> prompts,
            const std::function<double(const Prompt&)>& max_seconds, Progress& progress) {
  Answers answers{results::known(server.conditions, "runtime.name")};
  for (const Prompt& prompt : prompts) {
    progress.tick(fmt::format("gate: prompt {} of {}", answers.by_prompt.size() + 1, prompts.size()));
    const double seconds = max_seconds(prompt);
    Answer& answer = answers.by_prompt[prompt.name] = ask_one(server, prompt, seconds);
    if (answer.error.empty() || answer.seconds < seconds) continue;
    // Each further prompt could take as long, and the verdict is settled.
    answer.out_of_time = true;
    answer.error = fmt::format("no answer within {:.0f} s", seconds);
    break;
  }
  return answers;
}

std::string serialize(const Answers& answers, std::span<const Prompt> prompts) {
  Json stored = {{"runtime", answers.runtime}, {"answers", Json::object()}};
  for (const Prompt& prompt : prompts) {
    const auto found = answers.by_prompt.find(prompt.name);
    if (found == answers.by_prompt.end()) continue;
    const Answer& answer = found->second;
    Json entry = {{"request_sha256", hash_of(prompt)},
                  {"status", answer.status},
                  {"error", answer.error},
                  {"seconds", answer.seconds},
                  {"reasoning", answer.reasoning},
                  {"content", answer.content},
                  {"finish_reason", answer.finish},
                  {"calls", Json::array()},
                  {"logprobs", Json::array()},
                  {"faults", answer.faults}};
    if (answer.prompt_tokens) entry["prompt_tokens"] = *answer.prompt_tokens;
    for (const Answer::Call& call : answer.calls) entry["calls"].push_back(Json::array({call.name, call.arguments}));
    for (const TokenLogprobs& position : answer.logprobs)
      entry["logprobs"].push_back({{"token", position.token}, {"top", position.top}});
    stored["answers"][prompt.name] = std::move(entry);
  }
  return to_text(stored);
}

Answers parse_answers(std::string_view text, std::span<const Prompt> prompts) {
  const Json stored = parse_json_object("the stored baseline's answers", text);
  Answers answers{text_member(stored, "runtime")};
  for (const Prompt& prompt : prompts) {
    const Json& entry = member(member(stored, "answers"), prompt.name);
    if (text_member(entry, "request_sha256") != hash_of(prompt)) continue;
    Answer& answer = answers.by_prompt[prompt.name];
    entry.at("status").get_to(answer.status);
    entry.at("error").get_to(answer.error);
    entry.at("seconds").get_to(answer.seconds);
    entry.at("reasoning").get_to(answer.reasoning);
    entry.at("content").get_to(answer.content);
    entry.at("finish_reason").get_to(answer.finish);
    entry.at("faults").get_to(answer.faults);
    if (entry.contains("prompt_tokens")) answer.prompt_tokens = entry["prompt_tokens"].get<size_t>();
    for (const Json& call : entry.at("calls")) answer.calls.push_back({"", call.at(0), call.at(1)});
    for (const Json& position : entry.at("logprobs"))
      position.at("top").get_to(answer.logprobs.emplace_back(TokenLogprobs{position.at("token")}).top);
  }
  return answers;
}

}  // namespace shohin::gate
