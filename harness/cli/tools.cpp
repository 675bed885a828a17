#include "harness/tools/tools.h"

#include "harness/cli/storing_command.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

class Tools final : public StoringCommand {
 public:
  explicit Tools(CLI::App& program) : StoringCommand(program, "tools", "Test tool calls, on our engine or any server") {
    flags().add_option(
        "--suite", options_.suite,
        "The test suite: shohin, mame, or a BFCL file or folder; by default mame for Mame and shohin for other models");
    add_modes("--thinking", "Whether to test with reasoning", options_.thinking);
    add_modes("--stream", "Whether to test with streaming", options_.stream);
    add_count(flags(), "-n,--max-tokens", options_.max_tokens, 1, kMaxTokenCount,
              "The maximum number of tokens per reply, including reasoning");
    add_count(flags(), "--cases", options_.max_cases, 1, kMaxTokenCount,
              "Run only this many cases, the same ones each time");
    add_count(flags(), "--sample", options_.sample_seconds, 1, 86400,
              "Try up to 32 cases in one mode each, for at most this many seconds");
    add_count(flags(), "--parallel", options_.streams, 1, 256,
              "The number of concurrent requests (also -np); by default 4, or 1 with --url");
    flags().add_flag("--sweep", options_.sweep, "Also find the smallest --max-tokens with which each case passes");
    add_count(flags(), "--baseline", options_.baseline_run, 1, INT64_MAX, "A stored run to compare with, case by case");
    add_subject_flags(flags(), subject_, true);
  }

 private:
  void add_modes(const std::string& name, const std::string& description, std::vector<bool>& modes) {
    add_text(flags(), name, description + ": on, off or both (the default)", [name, &modes](const std::string& text) {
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
