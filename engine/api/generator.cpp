#include "shohin/generator.h"

#include "conversation/loaded_model.h"
#include "conversation/result_stream.h"

namespace shohin {
namespace {

EngineOptions engine_options(const GeneratorOptions& options) {
  const auto backend = backend_named(options.backend);
  if (!backend) fail("the backend is '{}', not auto, cpu or vulkan", options.backend);
  return {.backend = *backend,
          .device = options.device,
          .place = options.place,
          .threads = options.threads,
          .context = options.context,
          .slots = options.parallel,
          .cache_bytes = options.cache_bytes};
}

ReplyOptions reply_options(const GenerationOptions& options) {
  return {.sampling = {options.temperature, options.top_k, options.top_p, options.min_p, options.seed},
          .max_tokens = options.max_tokens};
}

OutputRules output_rules(const GenerationOptions& options) {
  OutputRules rules;
  if (options.json_schema.empty()) return rules;
  rules.schema = parse_json_object("json_schema", options.json_schema);
  rules.strict_schema = true;
  return rules;
}

}  // namespace

struct Generator::Loaded {
  Loaded(const std::filesystem::path& file, const EngineOptions& options)
      : model(Model(std::make_shared<gguf::File>(file)), [&](const Model& read) { return make_plan(read, options); }),
        engine_loop(model.load_weights(), {}) {}

  Generation generate(TokenizedRequest planned, const GenerationOptions& options, const Stopwatch& clock) {
    const std::shared_ptr<const TokenizedRequest> tokenized = std::make_shared<TokenizedRequest>(std::move(planned));
    ResultStream result_stream(engine_loop, model.input_processor().tokenizer(), {&tokenized, 1}, 1, clock);
    Generation made;
    while (!result_stream.done()) {
      for (const Update& update : result_stream.wait(1)) {
        if (update.failure) std::rethrow_exception(update.failure);
        const ReplyText& more = update.delta.text;
        made.text += more.content;
        made.reasoning += more.reasoning;
        made.ending = update.finish == Finish::kLength ? Generation::Ending::kLength : Generation::Ending::kStop;
        made.prompt_tokens = update.stats.prompt;
        made.cached_tokens = update.stats.cached;
        made.generated_tokens = update.stats.generated;
        made.seconds_to_first_token = update.stats.first_token;
        made.tokens_per_second = update.stats.decode_rate();
        if (more.content.empty() || !options.on_text || options.on_text(more.content)) continue;
        made.ending = Generation::Ending::kCancelled;
        return made;
      }
    }
    return made;
  }

  LoadedModel model;
  EngineLoop engine_loop;
};

Generator::Generator(const std::filesystem::path& gguf_file, const GeneratorOptions& options)
    : loaded_(std::make_unique<Loaded>(gguf_file, engine_options(options))) {}

Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

std::string Generator::plan() const { return loaded_->model.plan().describe(); }

Generation Generator::chat(const std::vector<Message>& messages, const GenerationOptions& options) const {
  const Stopwatch clock;
  Chat chat{.thinking = options.thinking};
  for (const Message& message : messages) {
    const Role role = naming_message(chat.messages.size(), [&] { return role_named(message.role); });
    chat.messages.push_back(ChatMessage::from_text(role, message.content));
  }
  return loaded_->generate(
      loaded_->model.input_processor().process_chat(chat, output_rules(options), reply_options(options)), options,
      clock);
}

Generation Generator::complete(std::string_view prompt, const GenerationOptions& options) const {
  const Stopwatch clock;
  const InputProcessor& input_processor = loaded_->model.input_processor();
  return loaded_->generate(input_processor.process_prompt(input_processor.tokenizer().encode_prompt(prompt),
                                                          output_rules(options), reply_options(options)),
                           options, clock);
}

}  // namespace shohin
