#include "harness/gate/gate.h"

#include <CLI/ExtraValidators.hpp>

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class GateCommand final : public StoringCommand {
 public:
  explicit GateCommand(CLI::App& program)
      : StoringCommand(program, "gate", "Decide whether a candidate is as correct and as fast as a baseline") {
    flags().add_option("--baseline", options_.baseline,
                       "The baseline, as a shohin program or a server's URL; by default this machine's stored history");
    flags().add_option("--candidate", options_.candidate,
                       "The candidate, as a shohin program or a server's URL; by default this program");
    flags().add_option("-m,--model", options_.model,
                       "The model to check and time; by default Mame is checked and a synthetic 4B is timed");
    gate::Workload& workload = options_.workload;
    add_count(flags(), "-p,--n-prompt", workload.prompt_tokens, 0, kMaxTokenCount,
              "The number of prompt tokens per measurement");
    add_count(flags(), "-n,--n-gen", workload.output_tokens, 0, kMaxTokenCount,
              "The number of generated tokens per measurement");
    add_count(flags(), "--tools-seconds", workload.tools_seconds, 0, 86400,
              "Seconds to spend on a sample of tool-call cases; 0 skips them");
    add_count(flags(), "--max-pairs", options_.max_pairs, results::kMinPairs, 1000,
              "The maximum number of paired measurements, after which the verdict is inconclusive");
    add_text(
        flags(), "--budget",
        "The slowdown to allow, in percent; by default the calibrated budget, or else 5 (10 against stored history)",
        [this](std::string text) {
          if (text.ends_with('%')) text.pop_back();
          options_.budget = parse_real("--budget", text) / 100;
          if (std::isnan(*options_.budget) || options_.budget < 0 || options_.budget > 10)
            fail("--budget is {}; it must be from 0 to 1000", text);
        })
        ->type_name("X");
    flags()
        .add_flag("--calibrate", options_.calibrate,
                  "Run the candidate against itself, and store a budget from the noise")
        ->excludes("--baseline");
    add_note(flags(), "--accept", options_.accept,
             "Accept a change in counts or speed, for this reason; the run becomes the stored baseline");
    add_note(flags(), "--accept-model", options_.accept_model,
             "Accept a change of the model file or of its answers, for this reason");
    add_real(flags(), "--max-kl", options_.max_kl,
             "The maximum mean KL divergence between the baseline and the candidate on each prompt")
        ->check(CLI::Range(0.0, 1.0));
    add_pin(flags(), options_.pin);
    flags().add_flag("--small-model", options_.allows_small_model,
                     "Time a model even if it may fit in the processor's cache");
    flags()
        .add_option("--inconclusive", inconclusive_,
                    "Treat an inconclusive verdict as pass or fail, instead of exiting with code 3")
        ->check(CLI::IsMember({"pass", "fail"}));
    add_reports();
    flags()
        .add_option("engine_flags", workload.engine_flags, "After --: flags for both programs, such as --backend cpu")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add_endpoint_flags(flags(), workload.endpoint);
  }

 private:
  int run(Progress& progress) override {
    begin_reports();
    if (flags().count("--accept") > 0 && trim(options_.accept).empty()) fail("--accept needs a reason");
    if (flags().count("--accept-model") > 0 && trim(options_.accept_model).empty())
      fail("--accept-model needs a reason");
    // An empty value usually comes from a variable that is not set, and must not turn the gate into another one.
    if (flags().count("--baseline") > 0 && options_.baseline.empty()) fail("--baseline is empty");
    if (flags().count("--candidate") > 0 && options_.candidate.empty()) fail("--candidate is empty");
    options_.has_own_timeout = flags().count("--timeout") > 0;
    const int code = present(gate::run(options_, destination(), progress), progress, inconclusive_ != "pass");
    return code != kInconclusive || inconclusive_.empty() ? code : inconclusive_ == "pass" ? kPass : kFailed;
  }

  gate::Options options_;
  std::string inconclusive_;
};

}  // namespace

std::unique_ptr<Command> make_gate(CLI::App& program) { return std::make_unique<GateCommand>(program); }

}  // namespace shohin::cli
