#include <nlohmann/json.hpp>
#include <random>

#include "harness/cli/flags.h"
#include "harness/hub/model_source.h"
#include "runtime/generate.h"
#include "text/tokenizer.h"

namespace shohin::cli {
namespace {

class Complete final : public Command {
 public:
  explicit Complete(CLI::App& program)
      : Command(program, "complete", "Continue a prompt, with no chat template"), text_(flags()) {
    add_model(flags(), model_);
    add_count(flags(), "-n,--n-predict", max_count_, 1, kMaxTokenCount, "The maximum number of tokens to generate");
    add_real(flags(), "--temp", sampling_.temperature, "The temperature; 0 is greedy");
    add_count(flags(), "--top-k", sampling_.top_k, 0, kMaxTokenCount,
              "Top-k sampling: keep the k most likely tokens; 0 keeps all");
    add_real(flags(), "--top-p", sampling_.top_p,
             "Top-p sampling: keep the most likely tokens up to this total probability");
    add_real(flags(), "--min-p", sampling_.min_p,
             "Min-p sampling: drop tokens whose probability is below this fraction of the top token's");
    add_count(flags(), "-s,--seed", seed_, 0, SIZE_MAX, "The random seed; by default a random one");
    add_engine_flags(flags(), options_);
    flags().add_flag("--exact", options_.exact, "Keep activations and the KV cache in f32");
  }

 private:
  int run(Progress& progress) override {
    sampling_.seed = flags().count("--seed") > 0 ? seed_ : std::random_device()();
    Sampler sampler(sampling_);
    const std::string text = text_.read();
    const Model model(ModelSource(model_, progress).open());
    const Tokenizer tokenizer(model.file());
    const std::vector<Token> prompt = tokenizer.encode_prompt(text);
    const Plan plan = make_plan(model, options_);
    if (prompt.empty()) fail("the prompt is empty");
    if (prompt.size() > plan.context)
      fail("the prompt has {} tokens and the context {}; raise -c", prompt.size(), plan.context);
    progress.say(plan.describe());
    Engine engine(model, plan);

    std::vector<Token> reply;
    const bool ended = generate(engine, prompt, sampler, max_count_, [&](Token token) {
      if (tokenizer.ends_generation(token)) return false;
      reply.push_back(token);
      if (!wants_json()) print(tokenizer.piece(token));
      return true;
    });
    if (wants_json()) {
      print_json({{"text", tokenizer.decode(reply)},
                  {"tokens", reply},
                  {"prompt_tokens", prompt.size()},
                  {"finish_reason", ended ? "stop" : "length"}});
      return kPass;
    }
    print("\n");
    if (!ended)
      progress.say(reply.size() == max_count_ ? "stopped at the limit of -n" : "stopped: the context (-c) is full");
    return kPass;
  }

  TextInput text_;
  std::string model_;
  size_t max_count_ = 256;
  size_t seed_ = 0;
  SamplingOptions sampling_;
  EngineOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_complete(CLI::App& program) { return std::make_unique<Complete>(program); }

}  // namespace shohin::cli
