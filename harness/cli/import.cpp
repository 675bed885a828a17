// The import and merge commands, which add runs from other tools and databases.
#include "results/import/import.h"

#include "harness/cli/storing_command.h"
#include "harness/record/conditions.h"
#include "platform/strings.h"
#include "results/compare/comparison.h"
#include "results/table.h"
#include "text/pre_tokenizer.h"
#include "text/text_stream.h"

namespace shohin::cli {
namespace {

class Import final : public Command {
 public:
  explicit Import(CLI::App& program)
      : Command(program, "import", "Store figures from llama-bench, vLLM or a table of claims") {
    flags()
        .add_option("files", files_, "The files to import, or - for standard input")
        ->required()
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add_database(flags(), destination_.database);
    add_note(flags(), "--label", destination_.label, "A note to store with the runs");
    add_condition("--model", "model.family",
                  "The checkpoint's family, such as Bonsai-27B; llama-bench's Markdown does not state it");
    add_condition("--format", "model.type", "The weight type that was measured, such as Q2_0_G128");
    add_condition("--hardware", "machine.hardware", "The CPU or GPU on which the figures were measured");
    add_condition("--runtime", "runtime.name", "The program that was measured");
    add_condition("--machine", "machine.name", "The machine's name, for compare --machine");
    flags()
        .add_flag_callback(
            "--same-machine",
            [this] { options_.conditions.insert({{"machine.id", machine_id()}, {"machine.name", machine_name()}}); },
            "The figures were measured on this machine")
        ->excludes("--machine");
    add_text(flags(), "--decimal-mark", "The decimal mark, point or comma, for a file whose numbers are ambiguous",
             [this](const std::string& text) {
               if (text != "point" && text != "comma" && text != "." && text != ",")
                 fail("--decimal-mark is '{}', not point or comma", text);
               options_.decimal_mark = text == "point" || text == "." ? '.' : ',';
             });
  }

 private:
  void add_condition(const std::string& flag, const std::string& condition, const std::string& description) {
    add_text(flags(), flag, description,
             [this, condition](const std::string& text) { options_.conditions[condition] = excerpt(text, 1000); });
  }

  int run(Progress& /*progress*/) override {
    std::vector<results::Run> runs;
    for (const std::string& file : files_) {
      const std::string text = read_file(file == "-" ? "/dev/stdin" : file, results::ImportOptions::kMaxBytes);
      try {
        if (find_invalid_utf8(text) != std::string::npos || text.find('\0') != std::string::npos)
          fail("it is not UTF-8 text; save it as UTF-8");
        std::ranges::move(results::import_runs(without_byte_order_mark(text), options_), std::back_inserter(runs));
      } catch (const std::runtime_error& error) {
        fail("{}: {}", file, error.what());
      }
    }
    for (results::Run& each : runs) each.label = destination_.label;
    const results::Store::Absorbed counts = results::Store(destination_.path()).absorb(runs);
    std::vector<results::Figure> figures;
    for (const results::Run& each : runs) std::ranges::move(figures_of(each), std::back_inserter(figures));
    Json list = Json::array();
    for (const results::Figure& figure : figures) list.push_back(to_json(figure));
    wants_json() ? print_json({{"added", counts.added}, {"known", counts.known}, {"figures", list}})
                 : print(fmt::format("{}\n{} runs added, {} already there\n",
                                     results::format_table(figure_rows(figures)), counts.added, counts.known));
    return kPass;
  }

  std::vector<std::string> files_;
  RunDestination destination_;
  results::ImportOptions options_;
};

class Merge final : public Command {
 public:
  explicit Merge(CLI::App& program) : Command(program, "merge", "Copy the runs of other databases into this one") {
    flags()
        .add_option("databases", sources_, "The databases to copy from; they are not changed")
        ->required()
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    add_database(flags(), destination_.database);
  }

 private:
  int run(Progress& /*progress*/) override {
    for (const std::string& source : sources_) {
      if (!std::filesystem::is_regular_file(source)) fail("there is no results database at {}", source);
    }
    results::Store store(destination_.path());
    Json list = Json::array();
    for (const std::string& source : sources_) {
      const auto [added, extended, known] = store.merge(source);
      list.push_back({{"database", source}, {"added", added}, {"extended", extended}, {"known", known}});
      if (!wants_json())
        print(fmt::format("{}: {} runs added, {} extended, {} already there\n", results::printable(source), added,
                          extended, known));
    }
    if (wants_json()) print_json(list);
    return kPass;
  }

  std::vector<std::string> sources_;
  RunDestination destination_;
};

}  // namespace

std::unique_ptr<Command> make_import(CLI::App& program) { return std::make_unique<Import>(program); }
std::unique_ptr<Command> make_merge(CLI::App& program) { return std::make_unique<Merge>(program); }

}  // namespace shohin::cli
