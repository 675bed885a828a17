#include "server/protocol/settings.h"

#include <map>
#include <random>

#include "platform/strings.h"

namespace shohin::server {
namespace {

constexpr size_t kMaxStops = 64;
constexpr size_t kMaxStopBytes = 1024;

size_t or_unlimited(int64_t count) { return count < 0 ? kUnlimited : static_cast<size_t>(count); }

void read_sampling(const Fields& fields, Settings& settings) {
  SamplingOptions& sampling = settings.reply.sampling;
  sampling.temperature = fields.number("temperature", 0, 2).value_or(sampling.temperature);
  sampling.top_p = fields.number("top_p", 0, 1).value_or(sampling.top_p);
  sampling.min_p = fields.number("min_p", 0, 1).value_or(sampling.min_p);
  if (const auto top_k = fields.integer("top_k", -1))
    sampling.top_k = static_cast<size_t>(std::max<int64_t>(*top_k, 0));
  if (const Json& seed = fields.any("seed"); !seed.is_null()) {
    if (!seed.is_number_integer()) fields.refuse("seed", "must be a whole number");
    settings.seed = seed == -1 ? std::nullopt : std::optional(seed.get<uint64_t>());
  }

  Penalties& penalties = settings.reply.penalties;
  penalties.presence = fields.number("presence_penalty", -2, 2).value_or(penalties.presence);
  penalties.frequency = fields.number("frequency_penalty", -2, 2).value_or(penalties.frequency);
  for (const char* name : {"repetition_penalty", "repeat_penalty"}) {
    penalties.repeat = fields.number(name, 0.01, 100).value_or(penalties.repeat);
  }
  if (const auto window = fields.integer("repeat_last_n", -1)) penalties.window = or_unlimited(*window);
}

std::vector<Adjustment> read_biases(const Fields& biases, size_t vocab_size) {
  std::vector<Adjustment> adjustments;
  for (const auto& item : biases.json().items()) {
    const auto token = parse_unsigned(item.key());
    if (!token || *token >= vocab_size)
      biases.refuse(item.key(), fmt::format("is not a token id below {}", vocab_size));
    const double bias = item.value() == false ? -HUGE_VAL : biases.number(item.key(), -100, 100).value_or(0);
    adjustments.push_back({static_cast<Token>(*token), static_cast<float>(bias)});
  }
  return adjustments;
}

std::vector<std::string> read_stops(const Fields& fields) {
  const Json& stops = fields.any("stop");
  const auto is_short_text = [](const Json& stop) {
    return stop.is_string() && stop.get_ref<const std::string&>().size() <= kMaxStopBytes;
  };
  // Iterating over a JSON string yields that string once, so this handles both forms.
  if (stops.is_object() || stops.size() > kMaxStops || !std::all_of(stops.begin(), stops.end(), is_short_text)) {
    fields.refuse("stop",
                  fmt::format("must be a string or a list of up to {}, of {} bytes at most", kMaxStops, kMaxStopBytes));
  }
  return {stops.begin(), stops.end()};
}

void set_budget(Settings& settings, size_t budget, bool exact) {
  settings.thinking = budget != 0;
  settings.reply.reasoning_budget = budget;
  settings.reply.exact_budget = exact;
}

// Three fields control thinking: reasoning_effort, thinking_budget_tokens and enable_thinking. A later one overrides an
// earlier one.
void read_thinking(const Fields& fields, Settings& settings) {
  settings.set_effort(fields, "reasoning_effort");
  const Fields variables = fields.object("chat_template_kwargs");
  settings.set_effort(variables, "reasoning_effort");
  if (const auto budget = fields.integer("thinking_budget_tokens", -1))
    set_budget(settings, or_unlimited(*budget), true);
  if (const auto enabled = variables.flag("enable_thinking")) {
    if (*enabled && settings.reply.reasoning_budget == 0) set_budget(settings, kUnlimited, false);
    settings.thinking = enabled;
  }
  for (const auto& item : variables.json().items()) settings.template_variables[item.key()] = item.value();
  for (const char* read : {"reasoning_effort", "enable_thinking"}) settings.template_variables.erase(read);
}

}  // namespace

Settings Settings::of_model(const gguf::File& file) {
  Settings settings;
  settings.reply.sampling = {
      .temperature = file.real_or("general.sampling.temp", 0.8),
      .top_k = static_cast<size_t>(std::max<int64_t>(0, file.integer_or("general.sampling.top_k", 40))),
      .top_p = file.real_or("general.sampling.top_p", 0.95),
      .min_p = file.real_or("general.sampling.min_p", 0.05)};
  file.naming_errors([&] { return Sampler(settings.reply.sampling); });
  return settings;
}

void Settings::set_effort(const Fields& fields, const std::string& name) {
  static const std::map<std::string, size_t> kBudgets = {{"none", 0},        {"minimal", 128}, {"low", 512},
                                                         {"medium", 2048},   {"high", 8192},   {"xhigh", kUnlimited},
                                                         {"max", kUnlimited}};
  const auto given = fields.text(name);
  if (!given) return;
  const auto budget = kBudgets.find(lowercase(*given));
  if (budget == kBudgets.end()) fields.refuse(name, "must be none, minimal, low, medium, high, xhigh or max");
  set_budget(*this, budget->second, false);
  effort = budget->second != 0 ? budget->first : "";
}

void Settings::apply(const Fields& fields, size_t vocab_size) {
  read_sampling(fields, *this);
  read_thinking(fields, *this);
  if (!fields.any("logit_bias").is_null()) reply.biases = read_biases(fields.object("logit_bias"), vocab_size);
  if (!fields.any("stop").is_null()) reply.stops = read_stops(fields);
  for (const char* name : {"n_predict", "max_tokens", "max_completion_tokens", "max_output_tokens"}) {
    if (const auto limit = fields.integer(name, -1)) reply.max_tokens = or_unlimited(*limit);
  }
  reply.ignore_eos = fields.flag("ignore_eos").value_or(reply.ignore_eos);
  reuses_cache = fields.flag("cache_prompt").value_or(reuses_cache);
}

Chat Settings::chat(std::vector<ChatMessage> messages, const Json& tools) const {
  // These are assignments because brace-initializing a Json from a Json can wrap it in an array.
  Chat chat;
  chat.messages = std::move(messages);
  if (!tools.empty()) chat.tools = tools;
  chat.reasoning_effort = effort;
  chat.variables = template_variables;
  chat.thinking = thinking;
  return chat;
}

std::shared_ptr<const TokenizedRequest> Settings::process_chat(const InputProcessor& input_processor, const Chat& chat,
                                                               const OutputRules& rules) const {
  TokenizedRequest tokenized = input_processor.process_chat(chat, rules, reply_options());
  tokenized.prompt.reuses_cache = reuses_cache;
  return std::make_shared<TokenizedRequest>(std::move(tokenized));
}

ReplyOptions Settings::reply_options() const {
  ReplyOptions options = reply;
  options.sampling.seed = seed ? *seed : std::random_device()();
  return options;
}

Profiles::Profiles(const Settings& base, const Json& named, size_t vocab_size) : base_(base) {
  if (named.size() > kMaxProfiles) fail("there are {} profiles; the limit is {}", named.size(), kMaxProfiles);
  const Json built_in = Json::parse(R"({"voice": {"chat_template_kwargs": {"enable_thinking": false}},
                                        "agent": {"chat_template_kwargs": {"enable_thinking": true}}})");
  for (const Json* profiles : {&built_in, &named}) {
    for (const auto& item : profiles->items()) {
      const Fields fields(item.value(), "the profile " + item.key());
      Settings settings = base;
      settings.apply(fields, vocab_size);
      fields.refuse_unread();
      std::erase_if(named_, [&](const auto& known) { return lowercase(known.first) == lowercase(item.key()); });
      named_.emplace_back(item.key(), std::move(settings));
    }
  }
}

const Settings& Profiles::choose(std::string_view name) const {
  const std::string wanted = lowercase(trim(name));
  for (const auto& [known, settings] : named_) {
    if (lowercase(known) == wanted) return settings;
  }
  return base_;
}

std::vector<std::string> Profiles::names() const {
  std::vector<std::string> all;
  all.reserve(named_.size());
  for (const auto& profile : named_) all.push_back(profile.first);
  return all;
}

}  // namespace shohin::server
