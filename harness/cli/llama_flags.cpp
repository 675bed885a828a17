#include "harness/cli/llama_flags.h"

#include <map>
#include <set>

#include "platform/strings.h"

namespace shohin::cli {
namespace {

constexpr std::string_view kIgnoredSwitches =
    "--jinja --metrics --mlock --mmap --no-mmap --cont-batching --kv-unified --no-warmup --no-context-shift --slots "
    "--no-slots --swa-full --no-mmproj --webui --log-timestamps --log-prefix";
constexpr std::string_view kIgnoredOptions =
    "--flash-attn --fit --threads-batch --threads-http --cache-reuse --ctx-checkpoints --split-mode --prio --poll "
    "--log-colors";

}  // namespace

void expand_short_flags(std::vector<std::string>& arguments) {
  static const std::map<std::string, std::string> kLongForms = {
      {"-ngl", "--n-gpu-layers"}, {"-np", "--parallel"},      {"-ctk", "--cache-type-k"}, {"-ctv", "--cache-type-v"},
      {"-ub", "--ubatch-size"},   {"-fa", "--flash-attn"},    {"-dev", "--device"},       {"-hf", "--hf-repo"},
      {"-hfr", "--hf-repo"},      {"-hff", "--hf-file"},      {"-cram", "--cache-ram"},   {"-rea", "--reasoning"},
      {"-to", "--timeout"},       {"-cb", "--cont-batching"}, {"-kvu", "--kv-unified"},   {"-tb", "--threads-batch"},
      {"-sm", "--split-mode"},    {"-fit", "--fit"},          {"-sys", "--system-prompt"}};
  static const std::set<std::string> kTakeText = {"-p",        "--prompt", "--label", "--system-prompt",
                                                  "--api-key", "--accept"};
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const size_t end = arguments[i].find('=');
    const auto found = kLongForms.find(arguments[i].substr(0, end));
    if (found != kLongForms.end()) arguments[i].replace(0, end, found->second);
    if (kTakeText.contains(arguments[i])) ++i;
  }
}

void add_llama_environment(CLI::App& flags) {
  for (const std::string_view name :
       split("model hf-repo hf-file alias host port ctx-size n-gpu-layers device threads n-predict cache-type-k "
             "cache-type-v cache-ram top-k reasoning chat-template-file api-key-file ssl-key-file ssl-cert-file "
             "timeout no-webui",
             " ")) {
    std::string variable = "LLAMA_ARG_" + std::string(name);
    for (char& c : variable) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
    flags.get_option("--" + std::string(name))->envname(variable);
  }
  for (const auto& [flag, variable] : {std::pair("--parallel", "LLAMA_ARG_N_PARALLEL"),
                                       {"--batch-size", "LLAMA_ARG_BATCH"},
                                       {"--ubatch-size", "LLAMA_ARG_UBATCH"},
                                       {"--reasoning-format", "LLAMA_ARG_THINK"},
                                       {"--reasoning-budget", "LLAMA_ARG_THINK_BUDGET"},
                                       {"--chat-template-kwargs", "LLAMA_CHAT_TEMPLATE_KWARGS"},
                                       {"--api-key", "LLAMA_API_KEY"}}) {
    flags.get_option(flag)->envname(variable);
  }
}

// An empty group name hides these flags from the help.
void add_ignored_llama_flags(CLI::App& flags) {
  for (const std::string_view name : split(kIgnoredSwitches, " ")) flags.add_flag(std::string(name))->group("");
  for (const std::string_view name : split(kIgnoredOptions, " "))
    flags.add_option(std::string(name))->expected(0, 1)->group("");
}

std::vector<std::string> ignored_flags_given(const CLI::App& flags) {
  std::vector<std::string> given;
  for (const std::string_view names : {kIgnoredSwitches, kIgnoredOptions}) {
    for (const std::string_view name : split(names, " ")) {
      if (flags.count(std::string(name)) > 0) given.emplace_back(name);
    }
  }
  return given;
}

}  // namespace shohin::cli
