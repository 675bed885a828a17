#pragma once

#include "harness/cli/command.h"
#include "runtime/plan.h"

// Flags that several commands share.
namespace shohin::cli {

constexpr size_t kMaxTokenCount = size_t{1} << 24;

// Whole numbers in decimal, held to a range.
CLI::Option* add_count(CLI::App& flags, const std::string& names, size_t& value, size_t least, size_t most,
                       const std::string& description);
// The same, separated by commas.
void add_counts(CLI::App& flags, const std::string& names, std::vector<size_t>& values, const std::string& description);

CLI::Option* add_model(CLI::App& flags, std::string& model);
void add_database(CLI::App& flags, std::string& database);
void add_threads(CLI::App& flags, size_t& threads);
// With `reference`, --backend also takes that, and sets it.
void add_engine_flags(CLI::App& flags, EngineOptions& options, bool* reference = nullptr);

// A text from -p or from a file, where "-" is standard input.
class TextInput {
 public:
  explicit TextInput(CLI::App& flags);
  bool given() const { return prompt_flag_->count() + file_flag_->count() > 0; }
  std::string read() const;

 private:
  std::string prompt_;
  std::string file_;
  CLI::Option* prompt_flag_;
  CLI::Option* file_flag_;
};

}  // namespace shohin::cli
