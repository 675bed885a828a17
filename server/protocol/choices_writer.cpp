#include "server/protocol/choices_writer.h"

namespace shohin::server {
namespace {

double ratio(double amount, double each) { return each > 0 ? amount / each : 0; }

// The names are llama-server's. The decode rates leave out the first token, which belongs to the prefill.
Json timings_of(const RequestStats& stats) {
  const size_t computed = stats.prefilled - stats.cached;
  const double prefill_rate = ratio(static_cast<double>(computed), stats.prefill_seconds());
  Json timings = {{"cache_n", stats.cached},
                  {"prompt_n", computed},
                  {"prompt_ms", 1e3 * stats.prefill_seconds()},
                  {"prompt_per_token_ms", ratio(1e3, prefill_rate)},
                  {"prompt_per_second", prefill_rate},
                  {"predicted_n", stats.generated},
                  {"predicted_ms", 1e3 * stats.decode_seconds()},
                  {"predicted_per_token_ms", ratio(1e3, stats.decode_rate())},
                  {"predicted_per_second", stats.decode_rate()}};
  if (stats.drafted > 0) timings.update({{"draft_n", stats.drafted}, {"draft_n_accepted", stats.accepted}});
  return timings;
}

Json numbered(size_t index, const Json& choice, Finish finish) {
  Json whole = {{"index", index}};
  whole.update(choice);
  whole.emplace("logprobs", nullptr);
  whole["finish_reason"] = finish == Finish::kNotYet ? Json() : Json(name_of(finish));
  return whole;
}

}  // namespace

ParsedRequest parse_common_fields(const Fields& request, std::string_view id_prefix) {
  return {.id = new_id(id_prefix),
          .stream = request.flag("stream").value_or(false),
          .choices_per_prompt = static_cast<size_t>(request.integer("n", 1, ParsedRequest::kMaxChoices).value_or(1))};
}

ChoicesWriter::ChoicesWriter(const ParsedRequest& parsed, const ServedModel& model, const Fields& request,
                             const char* kind, const char* chunk_kind)
    : tokenizer_(model.input_processor.tokenizer()),
      id_(parsed.id),
      model_name_(model.name_for(request)),
      kind_(kind),
      chunk_kind_(chunk_kind),
      choices_per_prompt_(parsed.choices_per_prompt),
      with_usage_(request.object("stream_options").flag("include_usage").value_or(false)),
      with_progress_(request.flag("return_progress").value_or(false)),
      timings_each_token_(request.flag("timings_per_token").value_or(false)) {}

Json ChoicesWriter::envelope(const char* kind, Json choices) const {
  return {
      {"id", id_}, {"object", kind}, {"created", created_}, {"model", model_name_}, {"choices", std::move(choices)}};
}

void ChoicesWriter::add_usage(Json& reply, const Totals& totals) const {
  const RequestStats sum = add_up(totals, choices_per_prompt_);
  reply["usage"] = {{"prompt_tokens", sum.prompt},
                    {"completion_tokens", sum.generated},
                    {"total_tokens", sum.prompt + sum.generated},
                    {"prompt_tokens_details", {{"cached_tokens", sum.cached}}},
                    {"completion_tokens_details", {{"reasoning_tokens", sum.reasoning}}}};
  reply["timings"] = timings_of(totals.front().stats);
}

Json ChoicesWriter::whole(const Totals& totals) {
  Json choices = Json::array();
  for (const Update& total : totals) choices.push_back(numbered(total.choice, whole_choice(total), total.finish));
  Json reply = envelope(kind_, std::move(choices));
  add_usage(reply, totals);
  return reply;
}

Json ChoicesWriter::chunk(const Update& update, const Json& choice, Finish finish) const {
  Json made = envelope(chunk_kind_, Json::array({numbered(update.choice, choice, finish)}));
  if (with_usage_) made["usage"] = nullptr;
  if (timings_each_token_ || finish != Finish::kNotYet) made["timings"] = timings_of(update.stats);
  return made;
}

std::string ChoicesWriter::events(const Update& update) {
  if (update.kind == Update::Kind::kPrefill) {
    if (!with_progress_) return "";
    const RequestStats& stats = update.stats;
    Json progress = chunk(update, empty_chunk_choice(), Finish::kNotYet);
    progress["prompt_progress"] = {{"total", stats.prompt},
                                   {"cache", stats.cached},
                                   {"processed", stats.prefilled},
                                   {"time_ms", std::lround(1e3 * stats.prefill_seconds())}};
    return data_event(progress);
  }
  std::string text;
  for (Json& choice : chunk_choices(update, started_.insert(update.choice).second)) {
    text += data_event(chunk(update, choice, Finish::kNotYet));
  }
  if (update.finish != Finish::kNotYet) text += data_event(chunk(update, empty_chunk_choice(), update.finish));
  return text;
}

std::string ChoicesWriter::closing(const Totals& totals) {
  Json usage = envelope(chunk_kind_, Json::array());
  add_usage(usage, totals);
  return (with_usage_ ? data_event(usage) : "") + "data: [DONE]\n\n";
}

}  // namespace shohin::server
