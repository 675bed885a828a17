// POST /v1/chat/completions
#include "server/protocol/choices_writer.h"

namespace shohin::server {
namespace {

constexpr int64_t kMaxTopLogprobs = 20;

class ChatWriter final : public ChoicesWriter {
 public:
  ChatWriter(const ParsedRequest& parsed, const ServedModel& model, const Fields& request)
      : ChoicesWriter(parsed, model, request, "chat.completion", "chat.completion.chunk"),
        format_(model.reasoning_format),
        with_logprobs_(parsed.tokenized_requests.front()->options.top_logprobs),
        states_(parsed.choices_per_prompt) {}

 private:
  struct State {
    size_t calls = 0;
    bool in_think_tags = false;
  };

  Json whole_choice(const Update& total) override {
    const ReplyText text = as_shown(total);
    Json message = {{"role", "assistant"}, {"content", text.content}};
    if (text.content.empty() && !text.calls.empty()) message["content"] = nullptr;
    if (!text.reasoning.empty()) message["reasoning_content"] = text.reasoning;
    for (const ToolCall& call : text.calls) message["tool_calls"].push_back(call_json(call.name, call.arguments));
    return {{"message", std::move(message)}, {"logprobs", with_logprobs_ ? logprobs_of(total.delta) : Json()}};
  }

  // The role is sent together with the first token. Load generators would mistake an earlier chunk for the first token.
  std::vector<Json> chunk_choices(const Update& update, bool is_first) override {
    std::vector<Json> choices;
    const auto add = [&](Json delta) { choices.push_back({{"delta", std::move(delta)}}); };
    const ReplyText text = as_shown(update);
    if (is_first) add({{"role", "assistant"}, {"content", ""}});
    if (!text.reasoning.empty()) add({{"reasoning_content", text.reasoning}});
    if (!text.content.empty() || !update.delta.scores.empty()) add({{"content", text.content}});
    if (!update.delta.scores.empty()) choices.back()["logprobs"] = logprobs_of(update.delta);
    for (const ToolCall& call : text.calls) {
      const size_t index = states_[update.choice].calls++;
      Json head = {{"index", index}};
      head.update(call_json(call.name, ""));
      add({{"tool_calls", Json::array({std::move(head)})}});
      add({{"tool_calls", Json::array({{{"index", index}, {"function", {{"arguments", call.arguments}}}}})}});
    }
    return choices;
  }

  Json empty_chunk_choice() const override { return {{"delta", Json::object()}}; }

  // Moves or copies the reasoning into the content, inside <think> tags, if --reasoning-format asks for that.
  ReplyText as_shown(const Update& update) {
    ReplyText text = update.delta.text;
    if (format_ == ReasoningFormat::kApart) return text;
    bool& open = states_[update.choice].in_think_tags;
    std::string tagged = text.reasoning;
    if (!tagged.empty() && !std::exchange(open, true)) tagged.insert(0, std::string(kThinkOpen) + "\n");
    const bool over = !text.content.empty() || !text.calls.empty() || update.finish != Finish::kNotYet;
    if (over && std::exchange(open, false)) tagged += fmt::format("\n{}\n\n", kThinkClose);
    text.content.insert(0, tagged);
    if (format_ == ReasoningFormat::kInContent) text.reasoning.clear();
    return text;
  }

  static Json call_json(const std::string& name, const std::string& arguments) {
    return {{"id", new_id("call_")}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}};
  }

  Json token_json(const Candidate& candidate) const {
    const std::string_view piece = tokenizer().piece(candidate.token);
    return {
        {"token", piece}, {"logprob", candidate.logit}, {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
  }

  Json logprobs_of(const Delta& delta) const {
    Json content = Json::array();
    for (const ScoredToken& scored : delta.scores) {
      content.push_back(token_json(scored.chosen));
      Json& top = content.back()["top_logprobs"] = Json::array();
      for (const Candidate& candidate : scored.top) top.push_back(token_json(candidate));
    }
    return {{"content", std::move(content)}};
  }

  ReasoningFormat format_;
  bool with_logprobs_;
  std::vector<State> states_;
};

}  // namespace

ParsedRequest parse_chat_completion(const ServedModel& model, const Fields& request) {
  ParsedRequest parsed = parse_common_fields(request, "chatcmpl-");
  Settings settings = model.settings_for(request);
  const auto top = static_cast<size_t>(request.integer("top_logprobs", 0, kMaxTopLogprobs).value_or(0));
  if (request.flag("logprobs").value_or(false)) settings.reply.top_logprobs = top;
  if (top > 0 && !settings.reply.top_logprobs) request.refuse("top_logprobs", "needs logprobs to be true");
  parsed.tokenized_requests = {read_chat_request(model, settings, request)};
  parsed.writer = std::make_unique<ChatWriter>(parsed, model, request);
  return parsed;
}

}  // namespace shohin::server
