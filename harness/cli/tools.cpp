#include "harness/tools/tools.h"

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class Tools final : public StoringCommand {
 public:
  explicit Tools(CLI::App& program) : StoringCommand(program, "tools", "Test tool calls, on our engine or any server") {
    flags().add_option("--suite", options_.suite,
                       "shohin, mame, or a file or folder of BFCL's; by default mame for that model");
    add_modes("--thinking", options_.thinking);
    add_modes("--stream", options_.stream);
    add_count(flags(), "-n,--max-tokens", options_.max_tokens, 1, kMaxTokenCount,
              "The limit of each reply, reasoning included");
    add_count(flags(), "--cases", options_.max_cases, 1, kMaxTokenCount,
              "Only this many cases, the same ones each time");
    add_count(flags(), "--sample", options_.sample_seconds, 1, 86400,
              "Try up to 32 cases in one mode each, for at most this many seconds");
    add_count(flags(), "--parallel", options_.streams, 1, 256,
              "Or -np. Requests at once; by default 4, or 1 with --url");
    flags().add_flag("--sweep", options_.sweep, "Also find the smallest limit with which each case passes");
    add_count(flags(), "--baseline", options_.baseline_run, 1, INT64_MAX, "A stored run to compare with, case by case");
    add_subject_flags(flags(), subject_, true);
  }

 private:
  void add_modes(const std::string& name, std::vector<bool>& modes) {
    add_text(flags(), name, "on, off or both, which is the default", [name, &modes](const std::string& text) {
      const std::string mode = lowercase(text);
      if (mode != "on" && mode != "off" && mode != "both") fail("{} is '{}', not on, off or both", name, text);
      modes = mode == "both" ? std::vector{false, true} : std::vector{mode == "on"};
    });
  }

  int run(Progress& progress) override {
    return present(tools::run(subject_, options_, destination(), progress), progress);
  }

  SubjectOptions subject_;
  tools::Options options_;
};

}  // namespace

std::unique_ptr<Command> make_tools(CLI::App& program) { return std::make_unique<Tools>(program); }

}  // namespace shohin::cli
