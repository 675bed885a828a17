// The two subjects that run in this process: Shohin's engine behind a private server, and the reference model behind
// the same request parsing and wire format.
#include "conversation/loaded_model.h"
#include "cpu/cpu_backend.h"
#include "harness/record/conditions.h"
#include "harness/subject/endpoint.h"
#include "reference/sequence.h"
#include "server/log.h"
#include "server/server.h"

namespace shohin {
namespace {

constexpr size_t kPrivateCacheBytes = size_t{1} << 30;

server::ServedModel served_model(const Model& model, const InputProcessor& input_processor) {
  return {
      "shohin", input_processor, {server::Settings::of_model(model.file()), Json::object(), model.config().vocab_size}};
}

server::ServerOptions private_options(const std::string& key) {
  return {.http = {.port = 0}, .api_keys = {key}, .with_page = false, .scheduler = {.queue = 1024}};
}

class PrivateServer final : public Subject {
 public:
  PrivateServer(const Model& model, const LoadedModel::Planner& planner, std::string_view template_source)
      : loaded_(model, planner, template_source),
        served_(served_model(model, loaded_.input_processor())),
        server_(private_options(key_), loaded_.plan().cache_config.slots),
        service_(server_, served_, loaded_.load_weights()),
        endpoint_(server_.url(), key_) {
    conditions = engine_conditions(model, loaded_.plan());
  }

  Answer chat(Json body, const std::function<bool()>& give_up) const override {
    return endpoint_.chat(std::move(body), give_up);
  }

 private:
  std::string key_ = server::new_id("");
  LoadedModel loaded_;
  server::ServedModel served_;
  server::Server server_;
  server::Server::Service service_;
  Endpoint endpoint_;
};

class ReferenceSubject final : public Subject {
 public:
  ReferenceSubject(const Model& model, size_t threads, std::string_view template_source)
      : input_processor_(model.file(), model.config().context_length, template_source),
        served_(served_model(model, input_processor_)),
        reference_(model.file(), threads) {
    conditions = model_conditions(model);
    conditions["runtime.name"] = "shohin reference";
  }

  Answer chat(Json body, const std::function<bool()>& give_up) const override {
    const Stopwatch watch;
    AnswerReader reader(member(body, "stream") == true);
    long status = 200;
    try {
      const server::ParsedRequest parsed = server::parse_chat_completion(served_, server::Fields(body));
      OutputProcessor output_processor(input_processor_.tokenizer(), parsed.tokenized_requests.front());
      reference::Sequence sequence(reference_);
      server::Totals totals = {
          {.kind = Update::Kind::kTokens, .stats = {.prompt = output_processor.tokenized().prompt.tokens.size()}}};
      for (std::vector<Token> tokens = output_processor.tokenized().prompt.tokens; !tokens.empty();) {
        if (give_up && give_up()) return {.out_of_time = true};
        const reference::Vector row = sequence.append(tokens);
        const std::vector<float> logits(row.begin(), row.end());
        tokens = output_processor.take(
            select({logits, cpu::summarize(cpu::select_tier("portable"), logits)}, output_processor.logits_request()));
        const Update update{
            .kind = Update::Kind::kTokens, .delta = output_processor.drain(), .finish = output_processor.finish()};
        totals[0].delta += update.delta;
        totals[0].finish = update.finish;
        totals[0].stats.generated = output_processor.tokens();
        if (parsed.stream) reader.feed(parsed.writer->events(update), watch.seconds());
      }
      reader.feed(parsed.stream ? parsed.writer->closing(totals) : to_text(parsed.writer->whole(totals)),
                  watch.seconds());
    } catch (const Error&) {
      const server::ApiError error = server::ApiError::from(std::current_exception(), 400);
      status = error.status();
      reader.feed(to_text(error.body()), watch.seconds());
    }
    return std::move(reader).finish(status, watch.seconds());
  }

 private:
  InputProcessor input_processor_;
  server::ServedModel served_;
  reference::Model reference_;
};

}  // namespace

std::unique_ptr<Subject> serve_privately(const Model& model, EngineOptions options, size_t streams, size_t tokens,
                                         std::string_view template_source, Progress& progress) {
  const Reducible reducible{.slots = true, .context = options.context == 0, .cache = true};
  options.slots = std::min(streams, EngineOptions::kMaxSlots);
  if (options.context == 0) options.context = std::max(options.slots * tokens, EngineOptions::kDefaultContext);
  options.cache_bytes = kPrivateCacheBytes;
  const auto planner = [&](const Model& loaded) {
    Plan plan = make_fitting_plan(loaded, options, reducible);
    progress.say(plan.describe());
    return plan;
  };
  server::log::only_warnings();
  return std::make_unique<PrivateServer>(model, planner, template_source);
}

std::unique_ptr<Subject> open_reference_subject(const Model& model, size_t threads, std::string_view template_source) {
  return std::make_unique<ReferenceSubject>(model, threads, template_source);
}

}  // namespace shohin
