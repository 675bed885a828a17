#include "server/protocol/descriptions.h"

#include "server/protocol/rule_fields.h"

namespace shohin::server {

Json list_models(const ServedModel& model, const Engine& engine, int64_t created) {
  std::vector<std::string> names = model.profiles.names();
  std::erase(names, model.name);
  names.insert(names.begin(), model.name);
  const size_t context = model.input_processor.context();
  const Config& config = engine.model().config();
  Json entries = Json::array();
  for (const std::string& name : names) {
    // Clients look for the context under vLLM's name, OpenRouter's or llama-server's.
    entries.push_back({{"id", name},
                       {"object", "model"},
                       {"created", created},
                       {"owned_by", "shohin"},
                       {"max_model_len", context},
                       {"context_length", context},
                       {"meta",
                        {{"n_ctx", context},
                         {"n_ctx_train", config.context_length},
                         {"n_vocab", config.vocab_size},
                         {"n_embd", config.hidden_size},
                         {"n_params", engine.model().parameters()},
                         {"size", engine.model().tensor_bytes()}}}});
  }
  return {{"object", "list"}, {"data", std::move(entries)}};
}

Json describe_properties(const ServedModel& model, const Engine& engine) {
  const Plan& plan = engine.plan();
  const ReplyOptions& defaults = model.profiles.choose(model.name).reply;
  const Json parameters = {{"temperature", defaults.sampling.temperature},
                           {"top_k", defaults.sampling.top_k},
                           {"top_p", defaults.sampling.top_p},
                           {"min_p", defaults.sampling.min_p},
                           {"repeat_penalty", defaults.penalties.repeat},
                           {"presence_penalty", defaults.penalties.presence},
                           {"frequency_penalty", defaults.penalties.frequency},
                           {"max_tokens", static_cast<int64_t>(defaults.max_tokens)}};
  Json properties = {
      {"default_generation_settings", {{"n_ctx", model.input_processor.context()}, {"params", parameters}}},
      {"total_slots", plan.cache_config.slots},
      {"model_alias", model.name},
      {"model_path", engine.model().file().name()},
      {"modalities", {{"vision", false}, {"audio", false}}},
      {"chat_template", model.input_processor.template_source()},
      {"build_info", model.build},
      {"cached_prefixes", plan.cache_config.snapshots},
      {"conditions", model.conditions}};
  if (!model.identity) return properties;
  const FileIdentity identity = model.identity();
  properties["identity"] = {{"verdict", identity.verdict}, {"reason", identity.reason}, {"sha256", nullptr}};
  for (const auto& [name, value] : identity.conditions) properties["conditions"][name] = value;
  if (identity.conditions.contains("model.sha256"))
    properties["identity"]["sha256"] = identity.conditions.at("model.sha256");
  return properties;
}

Json tokenize(const ServedModel& model, const Fields& request) {
  const Tokenizer& tokenizer = model.input_processor.tokenizer();
  const bool parses = request.flag("parse_special").value_or(true);
  std::vector<Token> tokens = request.flag("add_special") == true ? tokenizer.encode_prompt("") : std::vector<Token>();
  const std::vector<Token> own = tokenizer.encode(request.required_text("content"),
                                                  parses ? Tokenizer::Controls::kParse : Tokenizer::Controls::kAsText);
  tokens.insert(tokens.end(), own.begin(), own.end());
  if (request.flag("with_pieces") != true) return {{"tokens", tokens}};
  if (tokens.size() > JsonLimits().values)
    request.refuse("with_pieces", fmt::format("is for up to {} tokens", JsonLimits().values));
  Json entries = Json::array();
  for (const Token token : tokens) {
    const std::string_view piece = tokenizer.piece(token);
    const bool whole = find_invalid_utf8(piece) == std::string_view::npos;
    entries.push_back(
        {{"id", token}, {"piece", whole ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()))}});
  }
  return {{"tokens", std::move(entries)}};
}

Json detokenize(const ServedModel& model, const Fields& request) {
  const Tokenizer& tokenizer = model.input_processor.tokenizer();
  return {{"content", tokenizer.decode(request.tokens("tokens", request.any("tokens"), tokenizer.size()))}};
}

Json apply_template(const ServedModel& model, const Fields& request) {
  read_chat_rules(request);
  Chat chat = read_chat(model.settings_for(request), request);
  chat.add_generation_prompt = request.flag("add_generation_prompt").value_or(true);
  return {{"prompt", model.input_processor.render(chat).text()}};
}

}  // namespace shohin::server
