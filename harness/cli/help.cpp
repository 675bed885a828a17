#include "harness/cli/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "platform/fail.h"
#include "platform/strings.h"

namespace shohin::cli {
namespace {

struct Help {
  const char* command;
  const char* group;
  const char* examples;
};

constexpr std::array kHelp = {
    Help{"check", "Checks",
         "shohin check    # the built-in model, in seconds\n"
         "shohin check -m bonsai-27b --backend vulkan\n"
         "shohin check -m model.gguf --manifest SHA256SUMS --place deltanet=cpu,attention=gpu"},
    Help{"verify", "Checks",
         "shohin verify -m Bonsai-27B-Q1_0.gguf\nshohin verify -m model.gguf --manifest SHA256SUMS"},
    Help{"parity", "Checks",
         "shohin parity -m bonsai-27b -d 4096\n"
         "shohin parity -m repacked.gguf --base original.gguf\n"
         "shohin parity -m model.gguf --url http://127.0.0.1:8080    # against that server's logprobs"},
    Help{"tools", "Checks",
         "shohin tools -m bonsai-27b --sample 120\nshohin tools --url http://127.0.0.1:1234 --thinking off"},
    Help{"bench", "Checks",
         "shohin bench -m bonsai-27b -p 512 -n 128 -d 0,8192\n"
         "shohin bench -m bonsai-27b -o json    # as llama-bench prints it\n"
         "shohin bench -m bonsai-27b --backend vulkan --profile"},
    Help{"load", "Checks",
         "shohin load -m bonsai-27b --streams 1,4,16\nshohin load --url http://127.0.0.1:1234 --sweep"},
    Help{"gate", "Checks",
         "shohin gate --baseline old/shohin --junit gate.xml -- --backend cpu\n"
         "shohin gate --baseline http://127.0.0.1:8080 --candidate http://127.0.0.1:8081\n"
         "shohin gate --db history.db    # against this machine's stored baseline"},
    Help{"lab", "Checks", "shohin lab jetson    # a built-in suite\nshohin lab suite.json --list"},
    Help{"runs", "Results", "shohin runs\nshohin runs 12    # one run, with its conditions"},
    Help{"compare", "Results",
         "shohin compare 12    # beside the published figures\n"
         "shohin compare --claims orin\n"
         "shohin compare --reproduce c13 -m bonsai-27b"},
    Help{"report", "Results", "shohin report -o report.html"},
    Help{"import", "Results",
         "shohin import llama-bench.json --same-machine\n"
         "shohin import pasted.md --model Bonsai-27B --hardware \"Apple M4 Pro\""},
    Help{"export", "Results", "shohin export -o runs.csv"},
    Help{"merge", "Results", "shohin merge orin.db mac.db --db lab.db"},
    Help{"serve", "Talking to a model",
         "shohin serve -m bonsai-27b    # http://127.0.0.1:8080\n"
         "shohin serve -m bonsai-27b -c 65536 --host 0.0.0.0 --api-key-file keys"},
    Help{"chat", "Talking to a model", "shohin chat -m bonsai-27b --use voice"},
    Help{"complete", "Talking to a model", "shohin complete -m bonsai-27b -p \"The capital of France is\" -n 16"},
    Help{"pull", "Models and devices", "shohin pull --list\nshohin pull bonsai-27b"},
    Help{"inspect", "Models and devices", "shohin inspect -m bonsai-27b -c 32768    # does it fit?"},
    Help{"devices", "Models and devices", "shohin devices --json"},
    Help{"synth", "Models and devices", "shohin synth ternary.gguf --shape 27b --type pq2_0"},
    Help{"tokenize", "Models and devices", "shohin tokenize -m bonsai-27b --file prompt.txt"},
    Help{"logits", "Models and devices", "shohin logits --tokens 1,2,3 --backend reference --out logits.npy"},
};

constexpr std::string_view kExitCodes = "Exit codes: 0 pass, 1 a check failed, 2 bad usage or input, 3 inconclusive.";

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = std::exchange(diagonal, row[i]) + (letter == to[i - 1] ? 0 : 1);
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::string suggestion_among(const std::vector<std::string>& names, const std::string& typed) {
  constexpr size_t kMaxEdits = 2;
  const std::string word = lowercase(typed.substr(0, typed.find('=')));
  const auto distance = [&](const std::string& name) { return edit_distance(word, name); };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  const bool near = nearest != names.end() && distance(*nearest) <= std::min(kMaxEdits, word.size() / 2);
  return near ? fmt::format("did you mean {}? ", *nearest) : "";
}

std::string suggestion_for(const CLI::App& command) {
  const std::vector<std::string> unexpected = command.remaining();
  if (unexpected.empty()) return "";
  const std::string& typed = unexpected.front();
  if (typed.ends_with(".gguf") && command.get_option_no_throw("--model") != nullptr) return "a model is named by -m; ";
  std::vector<std::string> names;
  for (const CLI::App* each : command.get_subcommands({})) names.push_back(each->get_name());
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return suggestion_among(names, typed);
}

}  // namespace

void add_help(CLI::App& program) {
  program.get_formatter()->enable_footer_formatting(false);
  program.footer(fmt::format(
      "Start with `shohin check`. `shohin COMMAND --help` has a command's flags and examples.\n{}", kExitCodes));
  for (const Help& help : kHelp) {
    CLI::App& command = *program.get_subcommand(help.command);
    const std::string own = command.get_footer();
    command.group(help.group);
    command.footer(fmt::format("{}Examples:\n  {}\n\n{}", own.empty() ? "" : own + "\n\n",
                               fmt::join(split(help.examples, "\n"), "\n  "), kExitCodes));
  }
}

std::string advice_after_refusal(const CLI::App& program) {
  const std::vector<CLI::App*> chosen = program.get_subcommands();
  if (chosen.empty()) return suggestion_for(program) + "see --help";
  return fmt::format("{}see `shohin {} --help`", suggestion_for(*chosen.front()), chosen.front()->get_name());
}

}  // namespace shohin::cli
