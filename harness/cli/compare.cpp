#include "harness/cli/storing_command.h"
#include "harness/compare/claims.h"
#include "harness/record/conditions.h"
#include "platform/strings.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

using results::Figure;

class Compare final : public StoringCommand {
 public:
  explicit Compare(CLI::App& program)
      : StoringCommand(program, "compare", "Compare runs with each other and with published figures") {
    CLI::Option* runs = flags()
                            .add_option("runs", names_,
                                        "Run numbers or claim ids. With none, this machine's runtimes are ranked. One "
                                        "is compared with the published figures. "
                                        "With several, the others are compared with the first")
                            ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
                            ->expected(0, 64);
    flags().add_option("--machine", machine_, "Rank another machine's runtimes, by its name")->excludes(runs);
    flags()
        .add_option("--claims", claims_filter_, "List the published and imported figures, or those with this text")
        ->expected(0, 1)
        ->excludes(runs);
    flags()
        .add_option("--reproduce", reproduced_, "Repeat the measurement of the claim with this id, on -m or --url")
        ->excludes(runs);
    add_subject_flags(flags(), subject_, false);
  }

 private:
  int run(Progress& progress) override {
    if (!reproduced_.empty()) {
      if (flags().count("--model") + flags().count("--url") == 0)
        fail("--reproduce needs the claim's model, by -m or --url");
      return present(compare::reproduce(reproduced_, subject_, destination(), progress), progress);
    }
    if (flags().count("--claims") > 0) return list_claims();
    return names_.empty() ? rank() : compare_figures();
  }

  int list_claims() {
    std::vector<Figure> claims = compare::all_claims(destination());
    std::erase_if(claims, [this](const Figure& f) {
      return lowercase(to_text(to_json(f))).find(lowercase(claims_filter_)) == std::string::npos;
    });
    Json list = Json::array();
    for (const Figure& figure : claims) list.push_back(to_json(figure));
    wants_json() ? print_json(list) : print(results::format_table(figure_rows(claims)));
    return kPass;
  }

  int rank() {
    results::Store store = destination().open_existing();
    const results::Conditions machine = machine_.empty() ? results::Conditions{{"machine.id", machine_id()}}
                                                         : results::Conditions{{"machine.name", machine_}};
    std::vector<Figure> figures;
    for (const int64_t id : store.find("", machine, 1000))
      std::ranges::move(figures_of(store.load(id)), std::back_inserter(figures));
    if (figures.empty())
      fail("there is no speed of {} yet; run bench or load, or import with --machine",
           machine_.empty() ? "this machine" : machine_);
    const auto ranking = rank_runtimes(figures);
    wants_json() ? print_json({{"comparisons", to_json(ranking)}})
                 : print(results::format_table(ranking_rows(ranking)));
    return kPass;
  }

  int compare_figures() {
    const std::vector<Figure> ours = compare::figures_named(names_.front(), destination());
    if (ours.empty()) fail("run {} has no speed", names_.front());
    std::vector<Figure> theirs = names_.size() == 1 ? compare::all_claims(destination()) : std::vector<Figure>();
    std::erase_if(theirs, [&](const Figure& figure) { return figure.id == ours.front().id; });
    std::vector<results::Rows> changes;
    for (const std::string& name : std::span(names_).subspan(1)) {
      std::ranges::move(compare::figures_named(name, destination()), std::back_inserter(theirs));
      if (!parse_unsigned(name) || !parse_unsigned(names_.front())) continue;
      results::Store store = destination().open_existing();
      changes.push_back(changed_conditions(store.load(std::stoll(names_.front())), store.load(std::stoll(name))));
    }
    const auto comparisons = results::compare_figures(ours, theirs, names_.size() == 1 ? 3 : SIZE_MAX);
    std::string text =
        comparisons.empty() ? "They have no metric in common.\n" : results::format_table(comparison_rows(comparisons));
    Json changed = Json::array();
    for (const results::Rows& rows : changes) {
      text += "\n" + (rows.size() > 1 ? results::format_table(rows) : "No stored condition changed.\n");
      changed.push_back(Json::object());
      for (const auto& row : std::span(rows).subspan(1)) changed.back()[row[0]] = Json::array({row[1], row[2]});
    }
    wants_json() ? print_json({{"comparisons", to_json(comparisons)}, {"changed", changed}}) : print(text);
    return kPass;
  }

  std::vector<std::string> names_;
  std::string machine_;
  std::string claims_filter_;
  std::string reproduced_;
  SubjectOptions subject_;
};

}  // namespace

std::unique_ptr<Command> make_compare(CLI::App& program) { return std::make_unique<Compare>(program); }

}  // namespace shohin::cli
