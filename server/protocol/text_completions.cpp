// POST /v1/completions
#include "server/protocol/choices_writer.h"
#include "server/protocol/rule_fields.h"
#include "text/utf8.h"

namespace shohin::server {
namespace {

constexpr int64_t kMaxTextLogprobs = 100;
constexpr size_t kDefaultMaxTokens = 16;

std::string whole_characters(std::string_view bytes) {
  Utf8Stream stream;
  const std::string text = stream.feed(bytes);
  return text + stream.finish();
}

class TextWriter final : public ChoicesWriter {
 public:
  TextWriter(const ParsedRequest& parsed, const ServedModel& model, const Fields& request, bool echo)
      : ChoicesWriter(parsed, model, request, "text_completion", "text_completion"),
        tokenized_requests_(parsed.tokenized_requests),
        echo_(echo),
        offsets_(parsed.tokenized_requests.size() * parsed.choices_per_prompt) {}

 private:
  Json whole_choice(const Update& total) override { return choice_of(total, true); }

  std::vector<Json> chunk_choices(const Update& update, bool is_first) override {
    if (!is_first && update.delta.text.empty() && update.delta.scores.empty()) return {};
    std::vector<Json> choices;
    choices.push_back(choice_of(update, is_first));
    return choices;
  }

  Json empty_chunk_choice() const override { return {{"text", ""}}; }

  Json choice_of(const Update& update, bool is_first) {
    const TokenizedRequest& tokenized = *tokenized_requests_[update.choice / choices_per_prompt()];
    const bool echoes = echo_ && is_first;
    const std::string prompt = echoes ? whole_characters(tokenizer().decode(tokenized.prompt.tokens)) : "";
    Json choice = {{"text", prompt + update.delta.text.content}};
    if (!tokenized.options.top_logprobs) return choice;
    Json& logprobs = choice["logprobs"];
    for (const char* list : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) logprobs[list] = Json::array();
    if (echoes) add_token(logprobs, update.choice, tokenized.prompt.tokens.front(), nullptr);
    for (const auto* scores : {&update.prompt_scores, &update.delta.scores}) {
      for (const ScoredToken& scored : *scores) add_token(logprobs, update.choice, scored.chosen.token, &scored);
    }
    return choice;
  }

  // As in OpenAI's API, a token that is not valid UTF-8 is written as escaped bytes, so that two such tokens get
  // different keys.
  std::string spelling(Token token) const {
    const std::string_view piece = tokenizer().piece(token);
    if (find_invalid_utf8(piece) == std::string_view::npos) return std::string(piece);
    std::string text = "bytes:";
    for (const char byte : piece) text += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    return text;
  }

  void add_token(Json& logprobs, size_t choice, Token token, const ScoredToken* scored) {
    Json top;
    if (scored != nullptr) {
      for (const Candidate& candidate : scored->top) top.emplace(spelling(candidate.token), candidate.logit);
      top.emplace(spelling(token), scored->chosen.logit);
    }
    logprobs["tokens"].push_back(spelling(token));
    logprobs["token_logprobs"].push_back(scored != nullptr ? Json(scored->chosen.logit) : Json());
    logprobs["top_logprobs"].push_back(std::move(top));
    logprobs["text_offset"].push_back(offsets_[choice]);
    for (const char byte : tokenizer().piece(token)) offsets_[choice] += utf8::is_continuation(byte) ? 0U : 1U;
  }

  std::vector<std::shared_ptr<const TokenizedRequest>> tokenized_requests_;
  bool echo_;
  std::vector<size_t> offsets_;  // Each choice's text offset, in characters.
};

std::vector<std::vector<Token>> read_prompts(const Fields& request, const Tokenizer& tokenizer, size_t max_count) {
  const Json& given = request.any("prompt");
  if (given.empty()) request.refuse("prompt", "must be a string, a list of token ids or a list of either");
  const auto tokens_of = [&](const Json& prompt) {
    return prompt.is_string() ? tokenizer.encode_prompt(prompt.get_ref<const std::string&>())
                              : request.tokens("prompt", prompt, tokenizer.size());
  };
  if (!given.is_array() || given.front().is_number()) return {tokens_of(given)};
  if (given.size() > max_count)
    request.refuse("prompt",
                   fmt::format("and n ask for more than the limit of {} choices", ParsedRequest::kMaxChoices));
  std::vector<std::vector<Token>> prompts;
  prompts.reserve(given.size());
  for (const Json& prompt : given) prompts.push_back(tokens_of(prompt));
  return prompts;
}

}  // namespace

ParsedRequest parse_completion(const ServedModel& model, const Fields& request) {
  ParsedRequest parsed = parse_common_fields(request, "cmpl-");
  const Tokenizer& tokenizer = model.input_processor.tokenizer();
  Settings settings = model.profiles.choose(request.text("model").value_or(""));
  if (settings.reply.max_tokens == kUnlimited) settings.reply.max_tokens = kDefaultMaxTokens;
  settings.apply(request, tokenizer.size());
  if (request.any("logprobs") != false) settings.reply.top_logprobs = request.integer("logprobs", 0, kMaxTextLogprobs);
  if (!request.text("suffix").value_or("").empty()) request.refuse("suffix", "is not supported");
  const bool echo = request.flag("echo").value_or(false);
  const OutputRules rules = read_content_rules(request);
  for (std::vector<Token>& prompt :
       read_prompts(request, tokenizer, ParsedRequest::kMaxChoices / parsed.choices_per_prompt)) {
    TokenizedRequest tokenized =
        model.input_processor.process_prompt(std::move(prompt), rules, settings.reply_options());
    tokenized.prompt.reuses_cache = settings.reuses_cache;
    if (echo) tokenized.prompt.scored_top = settings.reply.top_logprobs;
    parsed.tokenized_requests.push_back(std::make_shared<TokenizedRequest>(std::move(tokenized)));
  }
  parsed.writer = std::make_unique<TextWriter>(parsed, model, request, echo);
  return parsed;
}

}  // namespace shohin::server
