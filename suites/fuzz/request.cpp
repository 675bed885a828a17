// Fuzzes request parsing, up to the tokenized request that the engine would get, and the reply's wire format. The input
// is a route's name on one line, followed by the body.
#include "platform/strings.h"
#include "server/protocol/descriptions.h"
#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

constexpr size_t kContext = 2048;

const server::ServedModel& served() {
  static const std::string bytes = generated(synth::make_blueprint({.shape = minimal_shape("qwen35")}));
  static const gguf::File file("least", bytes_of(bytes));
  static const InputProcessor input_processor(file, kContext);
  static const server::ServedModel model{
      "least", input_processor, {server::Settings::of_model(file), Json(), input_processor.tokenizer().size()}};
  return model;
}

void check_tokenized(const TokenizedRequest& tokenized) {
  const auto is_token = [](Token token) {
    return static_cast<size_t>(token) < served().input_processor.tokenizer().size();
  };
  const size_t length = tokenized.prompt.tokens.size();
  require(length > 0 && length < kContext && tokenized.options.max_tokens <= kContext - length,
          "a request fits the context");
  require(std::ranges::all_of(tokenized.prompt.tokens, is_token), "a prompt holds tokens");
  require(std::ranges::all_of(tokenized.options.biases, is_token, &Adjustment::token), "a bias is on a token");
  require(std::ranges::all_of(tokenized.prompt.boundaries, [&](size_t at) { return at < length; }),
          "boundaries lie inside");
  require(!is_refused([&] { const Sampler sampler(tokenized.options.sampling); }),
          "the sampler takes what is accepted");
}

void check_wire(const server::ParsedRequest& parsed) {
  Update update{.kind = Update::Kind::kTokens, .finish = Finish::kStop};
  update.delta.text = {"why", "what"};
  if (const auto& tools = parsed.tokenized_requests.front()->tools; !tools.empty())
    update.delta.text.calls = {{tools[0].name, "{}"}};
  if (!parsed.stream) return require(Json::accept(to_text(parsed.writer->whole({update}))), "a reply is JSON");
  std::string events = parsed.writer->opening();
  events += parsed.writer->events(update);
  events += parsed.writer->closing({update});
  for (const std::string_view line : split(events, "\r\n")) {
    require(line.starts_with("event: ") || line == "data: [DONE]" || Json::accept(line.substr(5)), "an event is JSON");
  }
}

void check_parsed(const server::ParsedRequest& parsed) {
  const size_t choices = parsed.tokenized_requests.size() * parsed.choices_per_prompt;
  require(choices > 0 && choices <= server::ParsedRequest::kMaxChoices, "the choices are within their limit");
  for (const auto& tokenized : parsed.tokenized_requests) check_tokenized(*tokenized);
  for (const std::string& warning : parsed.warnings) {
    require(warning.find_first_of("\r\n\"") == std::string::npos, "a warning can go into a header");
  }
  require(!is_refused([&] { check_wire(parsed); }), "an accepted request can be answered");
}

void read_request(std::string_view body) {
  const std::string_view route = take_line(body);
  const Json json = parse_json(body);
  require(body.find('\0') == std::string_view::npos, "all of a body is read");
  const server::Fields fields(json);
  if (route == "chat") return check_parsed(server::parse_chat_completion(served(), fields));
  if (route == "completions") return check_parsed(server::parse_completion(served(), fields));
  if (route == "responses") return check_parsed(server::parse_response(served(), fields));
  const auto answer = route == "tokenize"     ? server::tokenize
                      : route == "detokenize" ? server::detokenize
                                              : server::apply_template;
  require(Json::accept(to_text(answer(served(), fields))), "an answer is JSON");
}

}  // namespace

Target request_target() { return {written_seeds("request"), read_request}; }

}  // namespace shohin::fuzz
