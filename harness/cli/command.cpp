#include "harness/cli/command.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "platform/fail.h"
#include "results/table.h"

namespace shohin::cli {

Command::Command(CLI::App& program, const std::string& name, const std::string& description)
    : flags_(*program.add_subcommand(name, description)) {
  flags_.add_flag("--json", json_, "Print one JSON document");
  flags_.add_flag("-q,--quiet", quiet_, "Show no progress");
}

int Command::execute() {
  Progress progress([this, watch = Stopwatch()](std::string_view line) {
    if (!quiet_) fmt::print(stderr, "[{:6.1f}s] {}\n", watch.seconds(), results::printable(line));
  });
  return run(progress);
}

void print_json(const nlohmann::ordered_json& document) {
  print(document.dump(document.is_array() ? -1 : 2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output");
  }
}

}  // namespace shohin::cli
