#include "harness/hub/pull.h"

#include <nlohmann/json.hpp>

#include "harness/checkpoint/catalogue.h"
#include "harness/cli/command.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

class Pull final : public Command {
 public:
  explicit Pull(CLI::App& program) : Command(program, "pull", "Download a checkpoint into the Hugging Face cache") {
    flags().add_option("name,-m,--model", name_, "A catalogue name or OWNER/REPO/FILE, with an optional @REVISION");
    flags().add_flag("--list", list_, "List the catalogue");
  }

 private:
  int run(Progress& progress) override {
    if (list_) return list();
    const checkpoint::Entry* entry = checkpoint::find_by_name(name_);
    if (entry != nullptr && entry->repo.empty()) fail("{} is built in; use it with -m {}", name_, entry->name);
    const auto remote = hub::parse_remote_name(name_);
    if (!remote) fail("'{}' is neither a catalogue name (see --list) nor OWNER/REPO/FILE", name_);
    const std::string path = hub::pull(*remote, progress);
    wants_json() ? print_json({{"repo", remote->repo}, {"file", remote->file}, {"path", path}}) : print(path + "\n");
    return kPass;
  }

  int list() const {
    std::vector<std::vector<std::string>> rows = {{"NAME", "SIZE", "FILE"}};
    auto documents = nlohmann::ordered_json::array();
    for (const checkpoint::Entry& entry : checkpoint::catalogue()) {
      const size_t bytes = entry.bytes.value_or(0);
      rows.push_back(
          {entry.name, format_bytes(bytes), entry.repo.empty() ? "built in" : entry.repo + "/" + entry.file});
      documents.push_back({{"name", entry.name},
                           {"repo", entry.repo},
                           {"file", entry.file},
                           {"bytes", bytes},
                           {"sha256", entry.sha256}});
    }
    wants_json() ? print_json(documents) : print(results::format_table(rows));
    return kPass;
  }

  std::string name_;
  bool list_ = false;
};

}  // namespace

std::unique_ptr<Command> make_pull(CLI::App& program) { return std::make_unique<Pull>(program); }

}  // namespace shohin::cli
