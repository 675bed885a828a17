#include "harness/gate/gate.h"

#include <CLI/ExtraValidators.hpp>

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class GateCommand final : public StoringCommand {
 public:
  explicit GateCommand(CLI::App& program)
      : StoringCommand(program, "gate", "Decide whether a candidate is as right and as fast as a baseline") {
    flags().add_option("--baseline", options_.baseline,
                       "A shohin program or a URL; by default this machine's stored history");
    flags().add_option("--candidate", options_.candidate, "The same; by default this program");
    flags().add_option("-m,--model", options_.model, "By default Mame is checked and a synthetic 4B timed");
    gate::Workload& workload = options_.workload;
    add_count(flags(), "-p,--n-prompt", workload.prompt_tokens, 0, kMaxTokenCount, "Prompt tokens of a measurement");
    add_count(flags(), "-n,--n-gen", workload.output_tokens, 0, kMaxTokenCount, "Its generated tokens");
    add_count(flags(), "--tools-seconds", workload.tools_seconds, 0, 86400,
              "For the sample of tool calls; 0 leaves it out");
    add_count(flags(), "--max-pairs", options_.max_pairs, results::kMinPairs, 1000,
              "Before the verdict is inconclusive");
    add_text(flags(), "--budget",
             "The slowdown to allow, in percent; by default the calibrated one, or 5, or 10 against history",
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
             "Why a change in counts or speed is intended; the run becomes the stored baseline");
    add_note(flags(), "--accept-model", options_.accept_model,
             "The same for a change of the model file or of its answers");
    add_real(flags(), "--max-kl", options_.max_kl,
             "The limit of the mean KL divergence between the two sides on each prompt")
        ->check(CLI::Range(0.0, 1.0));
    add_pin(flags(), options_.pin);
    flags().add_flag("--small-model", options_.allows_small_model, "Time a model even if it may fit in the cache");
    flags()
        .add_option("--inconclusive", inconclusive_, "pass or fail, in place of exit code 3")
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
