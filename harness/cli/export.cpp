// The export and report commands, which write stored runs to a file.
#include "harness/cli/flags.h"
#include "harness/cli/output_path.h"
#include "harness/compare/claims.h"
#include "platform/strings.h"
#include "results/exports.h"
#include "results/html/page.h"
#include "results/run_json.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

class WritingCommand : public Command {
 protected:
  WritingCommand(CLI::App& program, const std::string& name, const std::string& description, std::string out,
                 size_t max_count)
      : Command(program, name, description), out_(std::move(out)), max_count_(max_count) {
    add_database(flags(), destination_.database);
    flags().add_option("-o,--out", out_, "The file to write, or - for standard output")->capture_default_str();
    flags().add_option("--machine", machine_, "Include only the runs of the machine with this name");
    add_count(flags(), "-n,--most", max_count_, 1, INT64_MAX,
              "The maximum number of runs to include, counted from the latest");
  }

  using Write = std::function<void(std::string_view)>;
  virtual void write_runs(results::Store& store, std::span<const int64_t> ids, const Write& write) = 0;

  const RunDestination& destination() const { return destination_; }
  const std::string& out() const { return out_; }

 private:
  int run(Progress& /*progress*/) override {
    results::Store store = destination_.open_existing();
    const auto ids =
        store.find("", machine_.empty() ? results::Conditions() : results::Conditions{{"machine.name", machine_}},
                   max_count_ != 0 ? max_count_ : INT64_MAX);
    if (ids.empty() && !machine_.empty()) fail("no run is of a machine named {}", machine_);
    if (out_ == "-") {
      write_runs(store, ids, print);
      return kPass;
    }
    if (is_same_file(out_, destination_.path())) fail("{} is the database itself", out_);
    require_replaceable(out_);
    AtomicFile file(out_);
    write_runs(store, ids, [&](std::string_view text) { file.write(bytes_of(text)); });
    file.commit();
    wants_json() ? print_json({{"path", out_}, {"runs", ids.size()}})
                 : print(fmt::format("{}: {} runs\n", results::printable(out_), ids.size()));
    return kPass;
  }

  RunDestination destination_;
  std::string out_;
  std::string machine_;
  size_t max_count_;
};

class Export final : public WritingCommand {
 public:
  explicit Export(CLI::App& program) : WritingCommand(program, "export", "Write every sample as CSV or JSON", "-", 0) {
    add_text(flags(), "--format", "The output format, csv or json; by default json for a .json file or with --json",
             [this](const std::string& text) {
               format_ = lowercase(text);
               if (format_ != "csv" && format_ != "json") fail("--format is '{}', not csv or json", text);
             });
  }

 private:
  void write_runs(results::Store& store, std::span<const int64_t> ids, const Write& write) override {
    const bool json =
        format_.empty() ? lowercase(out()).ends_with(".json") || (wants_json() && out() == "-") : format_ == "json";
    write(json ? "[" : results::csv_heading());
    for (const int64_t& id : ids) {
      const results::Run stored = store.load(id);
      write(json ? (&id == ids.data() ? "\n" : ",\n") + to_text(results::to_json(stored)) : results::csv_rows(stored));
    }
    if (json) write("\n]\n");
  }

  std::string format_;
};

class Report final : public WritingCommand {
 public:
  explicit Report(CLI::App& program)
      : WritingCommand(program, "report", "Write one HTML page of verdicts, trends and charts", "shohin-report.html",
                       500) {}

 private:
  void write_runs(results::Store& store, std::span<const int64_t> ids, const Write& write) override {
    std::vector<results::Run> runs;
    runs.reserve(ids.size());
    for (const int64_t id : ids) runs.push_back(store.load(id));
    write(results::html_report(runs, compare::all_claims(destination())));
  }
};

}  // namespace

std::unique_ptr<Command> make_export(CLI::App& program) { return std::make_unique<Export>(program); }
std::unique_ptr<Command> make_report(CLI::App& program) { return std::make_unique<Report>(program); }

}  // namespace shohin::cli
