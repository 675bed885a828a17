#include "harness/lab/lab.h"

#include "harness/cli/storing_command.h"

namespace shohin::cli {
namespace {

class Lab final : public StoringCommand {
 public:
  explicit Lab(CLI::App& program)
      : StoringCommand(program, "lab", "Run a suite file: models, placements, depths and checks, one at a time") {
    flags().add_option("suite", path_, "A JSON file, or a built-in suite: jetson or mac")->required();
    flags().add_flag("--restart", restart_, "Start again instead of resuming an interrupted run of this suite");
    flags().add_flag("--list", lists_, "List the entries, and run nothing");
    add_reports();
  }

 private:
  int run(Progress& progress) override {
    if (!lists_) begin_reports();
    const lab::SuiteFile suite = lab::read_suite_file(path_);
    if (!lists_) return present(lab::run(suite, restart_, destination(), progress), progress);
    Json entries = Json::array();
    for (const lab::Entry& entry : suite.entries) entries.push_back(entry.arguments);
    if (wants_json()) print_json(entries);
    for (const Json& entry : wants_json() ? Json() : entries) print(to_text(entry) + "\n");
    return kPass;
  }

  std::string path_;
  bool restart_ = false;
  bool lists_ = false;
};

}  // namespace

std::unique_ptr<Command> make_lab(CLI::App& program) { return std::make_unique<Lab>(program); }

}  // namespace shohin::cli
