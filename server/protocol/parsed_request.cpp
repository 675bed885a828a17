#include "server/protocol/parsed_request.h"

#include <random>

#include "platform/strings.h"
#include "server/protocol/rule_fields.h"
#include "text/openai_messages.h"

namespace shohin::server {

std::string ServedModel::name_for(const Fields& request) const {
  const std::string asked = request.text("model").value_or("");
  return profiles.has(asked) ? std::string(trim(asked)) : name;
}

Settings ServedModel::settings_for(const Fields& request) const {
  Settings settings = profiles.choose(request.text("model").value_or(""));
  settings.apply(request, input_processor.tokenizer().size());
  return settings;
}

std::string ReplyWriter::failure(const ApiError& error) { return data_event(error.body()); }

Chat read_chat(const Settings& settings, const Fields& request) {
  const Json& messages = request.any("messages");
  if (!messages.is_array() || messages.empty()) request.refuse("messages", "must be a list of at least one message");
  return settings.chat(read_openai_messages(messages), request.any("tools"));
}

std::shared_ptr<const TokenizedRequest> read_chat_request(const ServedModel& model, const Settings& settings,
                                                          const Fields& request) {
  const OutputRules rules = read_chat_rules(request);
  return settings.process_chat(model.input_processor, read_chat(settings, request), rules);
}

std::string new_id(std::string_view prefix) {
  std::random_device random;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, random(), random(), random());
}

std::string data_event(const Json& data) { return "data: " + to_text(data) + "\n\n"; }

RequestStats add_up(const Totals& totals, size_t choices_per_prompt) {
  RequestStats sum = totals.front().stats;
  for (size_t choice = 1; choice < totals.size(); ++choice) {
    const RequestStats& stats = totals[choice].stats;
    if (choice % choices_per_prompt == 0) {
      sum.prompt += stats.prompt;
      sum.cached += stats.cached;
      sum.prefilled += stats.prefilled;
    }
    sum.generated += stats.generated;
    sum.reasoning += stats.reasoning;
    sum.latest = std::max(sum.latest, stats.latest);
  }
  return sum;
}

}  // namespace shohin::server
