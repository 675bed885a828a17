#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "harness/record/recorder.h"
#include "results/report.h"
#include "results/run_json.h"

namespace shohin::cli {
namespace {

class Runs final : public Command {
 public:
  explicit Runs(CLI::App& program) : Command(program, "runs", "List stored runs, or show one") {
    add_count(flags(), "run", id_, 1, INT64_MAX, "The run to show");
    add_database(flags(), destination_.database);
    add_count(flags(), "-n,--most", max_count_, 1, 1'000'000,
              "The maximum number of runs to list, counted from the latest");
  }

 private:
  int run(Progress& /*progress*/) override {
    if (id_ != 0) {
      const results::Run run = destination_.open_existing().load(static_cast<int64_t>(id_));
      wants_json() ? print_json(results::to_json(run))
                   : print(results::format_run(run) + "\n" + results::format_conditions(run.conditions));
      return kPass;
    }
    const bool none_yet = destination_.database.empty() && !std::filesystem::exists(destination_.path());
    const auto runs = none_yet ? std::vector<results::Run>() : destination_.open_existing().list(max_count_);
    if (!wants_json()) {
      print(results::format_run_list(runs));
      return kPass;
    }
    auto documents = nlohmann::ordered_json::array();
    for (const results::Run& run : runs) documents.push_back(results::to_json(run));
    print_json(documents);
    return kPass;
  }

  size_t id_ = 0;
  size_t max_count_ = 20;
  RunDestination destination_;
};

}  // namespace

std::unique_ptr<Command> make_runs(CLI::App& program) { return std::make_unique<Runs>(program); }

}  // namespace shohin::cli
