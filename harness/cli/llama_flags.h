#pragma once

#include "harness/cli/command.h"

// What lets a llama.cpp command line work as it is.
namespace shohin::cli {

// CLI11 cannot have -ngl beside -n, so such spellings are turned into their long forms.
void lengthen_flags(std::vector<std::string>& arguments);

// Gives the flags that llama-server also reads from LLAMA_ARG_* those variables.
void add_llama_environment(CLI::App& flags);

// Accepts llama-server's switches for what is always so here, or does not exist.
void add_idle_llama_flags(CLI::App& flags);
// Those of them that were given.
std::vector<std::string> idle_flags_given(const CLI::App& flags);

}  // namespace shohin::cli
