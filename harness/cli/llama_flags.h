#pragma once

#include "harness/cli/command.h"

// Compatibility with llama.cpp's command lines.
namespace shohin::cli {

// CLI11 cannot parse -ngl alongside -n, so such flags are rewritten to their long forms.
void expand_short_flags(std::vector<std::string>& arguments);

// Makes the flags read the same LLAMA_ARG_* environment variables as they do in llama-server.
void add_llama_environment(CLI::App& flags);

// Accepts and ignores llama-server's flags for features that are always on in Shohin, or that it does not have.
void add_ignored_llama_flags(CLI::App& flags);
// Returns the ignored flags that the user gave.
std::vector<std::string> ignored_flags_given(const CLI::App& flags);

}  // namespace shohin::cli
