#include "harness/load/load.h"

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class Load final : public StoringCommand {
 public:
  explicit Load(CLI::App& program)
      : StoringCommand(program, "load", "Measure latency and throughput over HTTP, on our engine or any server") {
    add_count(flags(), "-p,--n-prompt", options_.prompt_tokens, 1, size_t{1} << 20, "The number of tokens per prompt");
    add_count(flags(), "-n,--n-gen", options_.output_tokens, 1, size_t{1} << 20, "The number of tokens per reply");
    add_counts(flags(), "--streams", options_.streams,
               "Numbers of concurrent clients, each of which sends one request after another");
    add_text(flags(), "--rate", "Requests per second, with Poisson arrivals; may be repeated",
             [this](const std::string& text) {
               const double rate = options_.rates.emplace_back(parse_real("--rate", text));
               if (std::isnan(rate) || rate < 0.001 || rate > 10000)
                 fail("--rate is {}; it must be from 0.001 to 10000", text);
             })
        ->trigger_on_parse()
        ->type_name("X");
    flags()
        .add_flag("--sweep", options_.sweep, "Double the number of clients until throughput grows by less than 10%")
        ->excludes("--streams");
    add_count(flags(), "-r,--requests", options_.requests, 1, load::Options::kMaxRequests,
              "The number of requests at each load level; by default 4 per client, or 16 with --rate");
    add_count(flags(), "--cached", options_.cached_repeats, 0, 1000,
              "The number of prompts to send twice, to measure TTFT with a cached prefix");
    add_count(flags(), "--max-ttft", options_.max_ttft_ms, 1, 86'400'000,
              "The longest time to first token, in milliseconds, that counts towards goodput");
    add_count(flags(), "--max-tpot", options_.max_tpot_ms, 1, 86'400'000,
              "The longest time per output token, in milliseconds, that counts towards goodput");
    CLI::Option* method =
        flags().add_flag("--three-prompts", three_prompts_,
                         "Use the published method: three prompts of 1466 tokens, with replies of 127 tokens");
    for (const char* other : {"-p", "-n", "--streams", "--rate", "--sweep", "-r"}) method->excludes(other);
    add_subject_flags(flags(), subject_, false);
  }

 private:
  int run(Progress& progress) override {
    if (three_prompts_) options_.use_three_prompts();
    if (flags().count("--streams") == 0 && (options_.sweep || !options_.rates.empty())) options_.streams.clear();
    for (const size_t streams : options_.streams)
      parse_count("--streams", std::to_string(streams), 1, load::Options::kMaxStreams);
    return present(load::run(subject_, options_, destination(), progress), progress);
  }

  SubjectOptions subject_;
  load::Options options_;
  bool three_prompts_ = false;
};

}  // namespace

std::unique_ptr<Command> make_load(CLI::App& program) { return std::make_unique<Load>(program); }

}  // namespace shohin::cli
