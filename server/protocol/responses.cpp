// POST /v1/responses
#include "server/protocol/parsed_request.h"
#include "server/protocol/responses_input.h"
#include "server/protocol/rule_fields.h"

namespace shohin::server {
namespace {

class ResponseWriter final : public ReplyWriter {
 public:
  ResponseWriter(const std::string& id, const ServedModel& model, const Fields& request,
                 ResponsesInput::ClientTools tools)
      : tools_(std::move(tools)) {
    response_ = Json::parse(R"({"id": null, "object": "response", "status": "in_progress", "error": null,
        "incomplete_details": null, "output": [], "usage": null, "store": false, "instructions": null,
        "max_output_tokens": null, "metadata": {}, "parallel_tool_calls": true, "reasoning": null, "temperature": null,
        "text": {"format": {"type": "text"}}, "tool_choice": "auto", "tools": [], "top_p": null})");
    for (const char* echoed : {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning",
                               "temperature", "text", "tool_choice", "tools", "top_p"}) {
      if (!request.any(echoed).is_null()) response_[echoed] = request.any(echoed);
    }
    response_.update({{"id", id}, {"created_at", std::time(nullptr)}, {"model", model.name_for(request)}});
  }

  Json whole(const Totals& totals) override {
    events(totals.front());
    closing(totals);
    return response_;
  }

  std::string opening() override {
    emit("created", {{"response", response_}});
    return heartbeat();
  }

  // Agents time out when no events arrive, and they do not count SSE comments, so the heartbeat is a real event.
  std::string heartbeat() override {
    emit("in_progress", {{"response", response_}});
    return std::exchange(events_, {});
  }

  std::string events(const Update& update) override {
    const ReplyText& text = update.delta.text;
    if (!text.reasoning.empty()) add_text(Open::kReasoning, text.reasoning);
    if (!text.content.empty()) add_text(Open::kMessage, text.content);
    for (const ToolCall& call : text.calls) add_call(call);
    return std::exchange(events_, {});
  }

  std::string closing(const Totals& totals) override {
    const bool cut = totals.front().finish == Finish::kLength;
    const char* status = cut ? "incomplete" : "completed";
    close_text(status);
    const RequestStats& stats = totals.front().stats;
    response_["status"] = status;
    if (cut) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {{"input_tokens", stats.prompt},
                          {"input_tokens_details", {{"cached_tokens", stats.cached}, {"cache_write_tokens", 0}}},
                          {"output_tokens", stats.generated},
                          {"output_tokens_details", {{"reasoning_tokens", stats.reasoning}}},
                          {"total_tokens", stats.prompt + stats.generated}};
    emit(status, {{"response", response_}});
    return std::exchange(events_, {});
  }

  std::string failure(const ApiError& error) override {
    close_text("incomplete");
    response_.update({{"status", "failed"}, {"error", {{"code", "server_error"}, {"message", error.what()}}}});
    emit("failed", {{"response", response_}});
    return std::exchange(events_, {});
  }

 private:
  enum class Open : uint8_t { kNothing, kReasoning, kMessage };

  void emit(std::string_view name, const Json& fields) {
    const std::string type = fmt::format("response.{}", name);
    Json event = {{"type", type}, {"sequence_number", sequence_++}};
    event.update(fields);
    events_ += fmt::format("event: {}\n{}", type, data_event(event));
  }

  // Emits an event about the open item, which is added to the output once it is done.
  void emit_for_item(std::string_view name, Json fields) {
    fields["output_index"] = response_["output"].size();
    if (!fields.contains("item")) fields["item_id"] = item_["id"];
    emit(name, fields);
  }

  void open_item(Json item) {
    item_ = std::move(item);
    item_["status"] = "in_progress";
    emit_for_item("output_item.added", {{"item", item_}});
  }

  void close_item(const char* status) {
    item_["status"] = status;
    emit_for_item("output_item.done", {{"item", item_}});
    response_["output"].push_back(item_);
  }

  const char* part_type() const { return open_ == Open::kReasoning ? "reasoning_text" : "output_text"; }

  Json part() const {
    Json made = {{"type", part_type()}, {"text", text_}};
    if (open_ == Open::kMessage) made["annotations"] = Json::array();
    return made;
  }

  void emit_text(std::string_view stage, const char* field, const std::string& text) {
    emit_for_item(fmt::format("{}.{}", part_type(), stage),
                  {{"content_index", 0}, {field, text}, {"logprobs", Json::array()}});
  }

  void add_text(Open kind, const std::string& text) {
    if (open_ != kind) {
      close_text("completed");
      open_ = kind;
      const Json none = Json::array();
      open_item(kind == Open::kReasoning
                    ? Json{{"id", new_id("rs_")}, {"type", "reasoning"}, {"summary", none}, {"content", none}}
                    : Json{{"id", new_id("msg_")}, {"type", "message"}, {"role", "assistant"}, {"content", none}});
      emit_for_item("content_part.added", {{"content_index", 0}, {"part", part()}});
    }
    text_ += text;
    emit_text("delta", "delta", text);
  }

  void close_text(const char* status) {
    if (open_ == Open::kNothing) return;
    emit_text("done", "text", text_);
    emit_for_item("content_part.done", {{"content_index", 0}, {"part", part()}});
    item_["content"].push_back(part());
    close_item(status);
    open_ = Open::kNothing;
    text_.clear();
  }

  void add_call(const ToolCall& call) {
    close_text("completed");
    const auto known = tools_.find(call.name);
    const auto tool = known != tools_.end() ? known->second : ResponsesInput::ClientTool{call.name};
    const std::string type = tool.custom ? "custom_tool_call" : "function_call";
    const std::string field = tool.custom ? "input" : "arguments";
    const Json value = tool.custom ? member(Json::parse(call.arguments), "input") : Json(call.arguments);
    Json item = {{"id", new_id(tool.custom ? "ctc_" : "fc_")},
                 {"type", type},
                 {"call_id", new_id("call_")},
                 {"name", tool.name},
                 {field, ""}};
    if (!tool.space.empty()) item["namespace"] = tool.space;
    open_item(std::move(item));
    emit_for_item(fmt::format("{}_{}.delta", type, field), {{"delta", value}});
    emit_for_item(fmt::format("{}_{}.done", type, field), {{"name", tool.name}, {field, value}});
    item_[field] = value;
    close_item("completed");
  }

  ResponsesInput::ClientTools tools_;
  Json response_;
  Json item_;
  Open open_ = Open::kNothing;
  std::string text_;
  std::string events_;
  size_t sequence_ = 0;
};

}  // namespace

ParsedRequest parse_response(const ServedModel& model, const Fields& request) {
  const ResponsesInput input(request);
  Settings settings = model.settings_for(request);
  settings.set_effort(request.object("reasoning"), "effort");
  ParsedRequest parsed{
      .id = new_id("resp_"), .stream = request.flag("stream").value_or(false), .warnings = input.warnings()};
  const Fields rule_fields(input.rule_fields());
  const OutputRules rules = read_chat_rules(rule_fields);
  if (input.messages().empty()) request.refuse("messages", "must be a list of at least one message");
  const Chat chat = settings.chat(input.messages(), rule_fields.any("tools"));
  parsed.tokenized_requests = {settings.process_chat(model.input_processor, chat, rules)};
  parsed.writer = std::make_unique<ResponseWriter>(parsed.id, model, request, input.client_tools());
  return parsed;
}

}  // namespace shohin::server
