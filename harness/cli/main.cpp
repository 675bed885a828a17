#include <algorithm>
#include <csignal>

#include "harness/cli/command.h"
#include "harness/cli/help.h"
#include "harness/cli/llama_flags.h"
#include "harness/record/conditions.h"
#include "results/table.h"

namespace shohin::cli {
namespace {

using Commands = std::vector<std::unique_ptr<Command>>;

int complain(std::string_view cause, const Commands& commands) {
  std::fputs(("shohin: " + results::printable(cause) + "\n").c_str(), stderr);
  for (const std::unique_ptr<Command>& command : commands) {
    if (command->chosen()) command->note_error(cause);
  }
  return kBadInput;
}

int run(CLI::App& program, Commands& commands, std::vector<std::string> arguments) {
  program.set_version_flag("--version", build_name());
  program.require_subcommand(0, 1);
  program.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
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
  expand_short_flags(arguments);
  std::ranges::reverse(arguments);  // CLI11 takes the arguments in reverse order.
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

int run_and_report(const std::vector<std::string>& arguments) {
  CLI::App program("Runs 1-bit and ternary language models, and proves on this hardware that the answers are right.",
                   "shohin");
  Commands commands;
  try {
    return run(program, commands, arguments);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", commands);
  } catch (const std::exception& error) {
    return complain(error.what(), commands);
  }
}

}  // namespace
}  // namespace shohin::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to allocate the first few bytes can escape.
int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A write past `ulimit -f` is then an error like any other.
  std::signal(SIGCHLD, SIG_DFL);  // If the parent left it ignored, no child's exit code could be read.
  return shohin::cli::run_and_report({argv + 1, argv + argc});
}
