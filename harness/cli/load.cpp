#include "harness/load/load.h"

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class Load final : public StoringCommand {
 public:
  explicit Load(CLI::App& program)
      : StoringCommand(program, "load", "Measure latency and throughput over HTTP, on our engine or any server") {
    add_count(flags(), "-p,--n-prompt", options_.prompt_tokens, 1, size_t{1} << 20, "Tokens of each prompt");
    add_count(flags(), "-n,--n-gen", options_.output_tokens, 1, size_t{1} << 20, "Tokens of each reply");
    add_counts(flags(), "--streams", options_.streams, "Numbers of clients that each send one request after another");
    add_text(flags(), "--rate", "Requests a second that arrive at random; may be repeated",
             [this](const std::string& text) {
               const double rate = options_.rates.emplace_back(parse_real("--rate", text));
               if (std::isnan(rate) || rate < 0.001 || rate > 10000)
                 fail("--rate is {}; it must be from 0.001 to 10000", text);
             })
        ->trigger_on_parse()
        ->type_name("X");
    flags()
        .add_flag("--sweep", options_.sweep, "Double the streams until that gains under a tenth")
        ->excludes("--streams");
    add_count(flags(), "-r,--requests", options_.requests, 1, load::Options::kMaxRequests,
              "At each level; by default 4 a stream, or 16 at a rate");
    add_count(flags(), "--cached", options_.cached_repeats, 0, 1000, "Prompts to send twice, for the cached TTFT");
    add_count(flags(), "--max-ttft", options_.max_ttft_ms, 1, 86'400'000, "Goodput's limit, in ms");
    add_count(flags(), "--max-tpot", options_.max_tpot_ms, 1, 86'400'000, "The same for the time a token");
    CLI::Option* method = flags().add_flag("--three-prompts", three_prompts_,
                                           "The published method: three prompts of 1466 tokens, and replies of 127");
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
