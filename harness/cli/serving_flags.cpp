#include "harness/cli/serving_flags.h"

#include <cmath>

#include "harness/hub/remote_file.h"
#include "harness/parity/self_check.h"
#include "platform/strings.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

constexpr size_t kServingContext = 32768;
constexpr size_t kMaxCacheMib = size_t{1} << 20;
constexpr size_t kMaxSettingsBytes = size_t{1} << 20;

}  // namespace

ServingFlags::ServingFlags(CLI::App& flags, size_t slots, size_t cache_mib) : flags_(flags), cache_mib_(cache_mib) {
  engine_.slots = slots;
  CLI::Option* model = add_model(flags, model_);
  flags.add_option("--hf-repo", hub_repo_, "The model on Hugging Face as OWNER/REPO[:TYPE], instead of -m (also -hf)")
      ->excludes(model);
  flags.add_option("--hf-file", hub_file_, "The file in the --hf-repo repository (also -hff)")->needs("--hf-repo");
  flags.add_option("--chat-template-file", template_file_, "A Jinja template in place of the model's");
  add_engine_flags(flags, engine_);
  add_sizes();
  add_drafts();
  add_sampling();
  add_reasoning();
  add_profiles();
  flags.add_flag("--no-self-check", skips_self_check_, "Do not check the model and the kernels at the start");
}

void ServingFlags::add_sizes() {
  flags_.get_option("--ctx-size")
      ->description(
          "The context size in tokens, shared by all requests; by default up to 32768, and with 0 up to the model's, "
          "as memory allows");
  // llama.cpp's -b only bounds its -ub, and is often larger than any batch that runs.
  flags_.remove_option(flags_.get_option("--batch-size"));
  add_count(flags_, "-b,--batch-size", logical_batch_, 1, kMaxTokenCount,
            "The logical batch size, which only sets an upper bound on -ub");
  add_count(flags_, "--ubatch-size", engine_.batch, 1, kMaxTokenCount,
            "The maximum number of tokens per forward pass, up to 2048 (also -ub)");
  add_text(flags_, "--parallel",
           fmt::format("The number of requests that run at once (also -np); by default up to {}, as memory allows",
                       engine_.slots),
           [this](const std::string& text) {
             chooses_slots_ = text == "-1" || text == "auto";
             if (!chooses_slots_) engine_.slots = parse_count("-np", text, 1, EngineOptions::kMaxSlots);
           })
      ->type_name("N");
  add_text(flags_, "--cache-ram",
           fmt::format("The size of the prefix cache in MiB, or 0 for none; by default up to {}, as memory allows",
                       cache_mib_),
           [this](const std::string& text) {
             cache_mib_ = text == "-1" ? kMaxCacheMib : parse_count("--cache-ram", text, 0, kMaxCacheMib);
           })
      ->type_name("N");
}

void ServingFlags::add_drafts() {
  add_count(flags_, "--draft-max,--draft", engine_.drafts.max_tokens, 0, DraftOptions::kMaxTokens,
            "The maximum number of draft tokens per step, found by n-gram lookup and used when they save time; by "
            "default none");
  add_text(
      flags_, "--draft-cost",
      "The cost of verifying one draft token, as a fraction of a decode step, such as 0.1; by default it is measured",
      [this](const std::string& text) {
        const double cost = parse_real("--draft-cost", text);
        if (std::isnan(cost) || cost < 0 || cost > 1) fail("--draft-cost is '{}'; it must be from 0 to 1", text);
        engine_.drafts.token_cost = cost;
      })
      ->type_name("X")
      ->needs("--draft-max");
}

void ServingFlags::add_field(const std::string& names, const std::string& field, const std::string& description) {
  add_text(flags_, names, description,
           [=, this](const std::string& text) {
             const double number = parse_real(split(names, ",").front(), text);
             fields_[field] = try_parse_json(text).value_or(number);
           })
      ->type_name("N")
      ->group("Defaults of requests");
}

void ServingFlags::add_sampling() {
  add_field("-n,--n-predict,--predict", "max_tokens", "The maximum number of tokens per reply; -1 is no limit");
  add_field("--temp,--temperature", "temperature", "The sampling temperature; by default the model file's, or 0.8");
  add_field("--top-k", "top_k", "Top-k sampling; by default the model file's, or 40");
  add_field("--top-p", "top_p", "Top-p sampling; by default the model file's, or 0.95");
  add_field("--min-p", "min_p", "Min-p sampling; by default the model file's, or 0.05");
  add_field("-s,--seed", "seed", "The random seed; by default a random one for each request");
  add_field("--presence-penalty", "presence_penalty", "The presence penalty; by default 0");
  add_field("--frequency-penalty", "frequency_penalty", "The frequency penalty; by default 0");
  add_field("--repeat-penalty", "repeat_penalty", "The repetition penalty; by default 1");
  add_field("--repeat-last-n", "repeat_last_n",
            "The number of recent tokens that the penalties consider; by default 64");
}

void ServingFlags::add_reasoning() {
  const auto add = [this](const char* name, const char* description,
                          const std::function<void(const std::string&)>& take) {
    add_text(flags_, name, description, take)->group("Defaults of requests");
  };
  add("--reasoning", "Whether the model reasons before it answers: on, off, or auto for the chat template's default",
      [this](const std::string& text) {
        const std::string mode = lowercase(text);
        if (mode != "on" && mode != "off" && mode != "auto") fail("--reasoning is '{}', not on, off or auto", text);
        thinking_ = mode == "auto" ? std::nullopt : std::optional(mode == "on");
      });
  add("--reasoning-budget", "The maximum number of reasoning tokens; 0 turns reasoning off, and -1 is no limit",
      [this](const std::string& text) {
        reasoning_budget_ = text == "-1" ? kUnlimited : parse_count("--reasoning-budget", text, 0, kMaxTokenCount);
      });
  add("--chat-template-kwargs", "A JSON object of extra variables for the chat template",
      [this](const std::string& text) {
        fields_["chat_template_kwargs"] = parse_json_object("--chat-template-kwargs", text);
      });
}

void ServingFlags::add_profiles() {
  add_text(flags_, "--profiles", "A JSON file that maps profile names to request fields",
           [this](const std::string& path) {
             profiles_.update(parse_json_object(path, read_file(path, kMaxSettingsBytes)));
           })
      ->trigger_on_parse()
      ->type_name("FILE")
      ->group("Defaults of requests");
  add_text(flags_, "--profile", "A named set of request defaults, such as 'terse={\"max_tokens\":64}'; may be repeated",
           [this](const std::string& text) {
             const size_t equals = text.find('=');
             const std::string name(trim(text.substr(0, equals)));
             if (equals == std::string::npos || name.empty()) fail("--profile is '{}', not NAME=JSON", text);
             profiles_[name] = parse_json_object("--profile " + name, text.substr(equals + 1));
           })
      ->type_name("NAME=JSON")
      ->trigger_on_parse()
      ->group("Defaults of requests");
}

std::string ServingFlags::model_name() const {
  return hub_repo_.empty() ? model_ : hub::name_from_repo(hub_repo_, hub_file_);
}

Plan ServingFlags::plan_for(const Model& model) const {
  EngineOptions options = engine_;
  options.batch = std::min({options.batch, logical_batch_, EngineOptions::kMaxBatch});
  // Accept llama.cpp's device names, such as Vulkan0 and none.
  if (lowercase(options.device).starts_with("vulkan")) options.device.erase(0, std::strlen("vulkan"));
  if (options.device == "none") {
    options.backend = EngineOptions::Backend::kCpu;
    options.device.clear();
    options.gpu_layers.reset();
  }
  options.cache_bytes = cache_mib_ << 20;
  if (options.context == 0)
    options.context = flags_.count("--ctx-size") > 0 ? model.config().context_length : kServingContext;
  const bool chooses_cache = flags_.count("--cache-ram") == 0 || cache_mib_ == kMaxCacheMib;
  return make_fitting_plan(model, options,
                           {chooses_slots_, engine_.context == 0, chooses_cache, flags_.count("--ubatch-size") == 0});
}

std::unique_ptr<LoadedModel> ServingFlags::open(Progress& progress) const {
  const std::string source = template_file_.empty() ? "" : read_template_file(template_file_);
  return std::make_unique<LoadedModel>(
      Model(ModelSource(model_name(), progress).open()), [this](const Model& model) { return plan_for(model); },
      source);
}

server::Profiles ServingFlags::profiles(const LoadedModel& loaded) const {
  const size_t vocab_size = loaded.model().config().vocab_size;
  server::Settings base = server::Settings::of_model(loaded.model().file());
  base.apply(server::Fields(fields_), vocab_size);
  if (thinking_) base.thinking = thinking_;
  if (reasoning_budget_) base.reply.reasoning_budget = *reasoning_budget_;
  if (reasoning_budget_ == 0) base.thinking = false;
  return {base, profiles_, vocab_size};
}

Engine* ServingFlags::start_engine(LoadedModel& loaded, Progress& progress) const {
  progress.say(loaded.plan().describe());
  Engine* engine = &loaded.load_weights();
  if (skips_self_check_) return engine;
  const results::Check check = parity::self_check(*engine, loaded.input_processor().tokenizer(), progress);
  if (check.verdict == results::Verdict::kPass) {
    progress.say(fmt::format("self-check passed on {}; {}", check.coverage, check.reason));
    return engine;
  }
  const std::string what =
      check.name.starts_with("model.") ? "the self-check found the model damaged:" : "the self-check failed at";
  fmt::print(stderr, "shohin: {} {}; run `shohin check` with the same model and flags\n", what,
             results::printable(check.reason));
  return nullptr;
}

}  // namespace shohin::cli
