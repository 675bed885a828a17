#include <algorithm>
#include <csignal>

#include "harness/cli/command.h"
#include "harness/cli/help.h"
#include "harness/cli/llama_flags.h"
#include "harness/record/conditions.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

int run(std::vector<std::string> arguments) {
  CLI::App program("Runs 1-bit and ternary language models, and proves on this hardware that the answers are right.",
                   "shohin");
  program.set_version_flag("--version", build_name());
  program.require_subcommand(0, 1);
  program.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {make_check,    make_verify,  make_parity,  make_tools,   make_bench,  make_load,     make_gate,  make_lab,
        make_runs,     make_compare, make_report,  make_import,  make_export, make_merge,    make_serve, make_chat,
        make_complete, make_pull,    make_inspect, make_devices, make_synth,  make_tokenize, make_logits}) {
    commands.push_back(make(program));
  }
  add_help(program);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  lengthen_flags(arguments);
  std::ranges::reverse(arguments);  // As CLI11 wants them.
  try {
    program.parse(arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return program.exit(error);
    const std::string_view cause = error.what();
    const std::string own_name = program.get_name() + ": ";
    fail("{}; {}", cause.substr(cause.starts_with(own_name) ? own_name.size() : 0), advice_after_refusal(program));
  }
  for (const std::unique_ptr<Command>& command : commands) {
    if (command->chosen()) return command->execute();
  }
  fmt::print(stderr, "{}", program.help());
  return kBadInput;
}

int complain(std::string_view cause) {
  std::fputs(("shohin: " + results::printable(cause) + "\n").c_str(), stderr);
  return kBadInput;
}

}  // namespace
}  // namespace shohin::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` is then an error like any other.
  try {
    return shohin::cli::run({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    return shohin::cli::complain("out of memory");
  } catch (const std::exception& error) {
    return shohin::cli::complain(error.what());
  }
}
