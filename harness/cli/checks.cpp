// check, verify, parity and bench: one command with different parts.
#include "harness/cli/check_command.h"
#include "harness/cli/flags.h"

namespace shohin::cli {
namespace {

class Check final : public CheckCommand {
 public:
  explicit Check(CLI::App& program)
      : CheckCommand(program, "check", "Run every check on a model, print one verdict and store the results") {
    add_engine();
    add_verify();
    add_reports();
    request().is_full_check = true;
    parity::Options& parity = add_parity();
    add_count(flags(), "-d,--n-depth", parity.depth, 0, kMaxTokenCount,
              "Prefill this many tokens before checking and timing");
    add_bench({.repeats = 3});
    add_count(flags(), "--tools-seconds", tools_seconds_, 0, 86400,
              "Seconds to spend on a sample of tool-call cases; 0 skips them");
    flags()
        .add_flag("--full", full_, "Run every tool-call case in every mode, and time the full lengths")
        ->excludes("--tools-seconds");
  }

 private:
  int run(Progress& progress) override {
    constexpr double kSecondsPerTest = 20;
    begin_reports();
    speed::Options& bench = request().bench.value();
    bench.depths = {request().parity.value().depth};
    if (tools_seconds_ > 0) request().tools = full_ ? tools::Options() : tools::quick_sample(tools_seconds_);
    if (!full_ && flags().count("-p") + flags().count("-n") == 0) bench.seconds_per_test = kSecondsPerTest;
    return CheckCommand::run(progress);
  }

  size_t tools_seconds_ = 60;
  bool full_ = false;
};

class Bench final : public CheckCommand {
 public:
  explicit Bench(CLI::App& program) : CheckCommand(program, "bench", "Measure speed, memory and bandwidth") {
    add_engine();
    speed::Options& options = add_bench({});
    add_counts(flags(), "-d,--n-depth", options.depths,
               "Context depths: the numbers of tokens to prefill before each test");
    add_counts(flags(), "--sequences", options.sequences, "Numbers of sequences to decode together in one batch");
    add_counts(flags(), "--verify", options.verified,
               "Batch sizes at which to time the verification of draft tokens, such as 4,8");
    flags().add_flag("--profile", options.profile, "Also time each GPU kernel, with its bandwidth");
    const auto take_format = [this](const std::string& format) {
      if (format != "md" && format != "json") fail("-o is '{}', not md or json", format);
      as_llama_bench_ = format == "json";
    };
    flags().add_option_function<std::string>("-o,--output", take_format,
                                             "The output format: md, or json with llama-bench's field names");
  }

 private:
  int run(Progress& progress) override {
    if (as_llama_bench_ && flags().count("--sequences") + flags().count("--verify") + flags().count("--profile") > 0)
      fail("llama-bench's format has no fields for --sequences, --verify or --profile; use --json in place of -o json");
    return CheckCommand::run(progress);
  }

  void show(const results::Run& run) override {
    as_llama_bench_ ? print(findings().llama_bench_json + "\n") : CheckCommand::show(run);
    if (!as_llama_bench_ && !wants_json()) print(findings().profiles);
  }

  bool as_llama_bench_ = false;
};

}  // namespace

std::unique_ptr<Command> make_check(CLI::App& program) { return std::make_unique<Check>(program); }
std::unique_ptr<Command> make_bench(CLI::App& program) { return std::make_unique<Bench>(program); }

std::unique_ptr<Command> make_verify(CLI::App& program) {
  auto command = std::make_unique<CheckCommand>(program, "verify",
                                                "Compare a file's SHA-256 and size with the catalogue or a manifest");
  command->add_verify();
  return command;
}

std::unique_ptr<Command> make_parity(CLI::App& program) {
  auto command = std::make_unique<CheckCommand>(program, "parity", "Compare the engine with the scalar reference");
  command->add_engine();
  parity::Options& options = command->add_parity();
  add_count(command->flags(), "-d,--n-depth", options.depth, 0, kMaxTokenCount,
            "Prefill this many tokens before comparing sublayers");
  add_counts(command->flags(), "--batches", options.batches,
             "Extra batch sizes at which to compare sublayers, such as 2,4,16,32");
  command->add_extended();
  return command;
}

}  // namespace shohin::cli
