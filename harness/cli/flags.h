#pragma once

#include "harness/checkpoint/expectation.h"
#include "harness/cli/command.h"
#include "runtime/plan.h"

// Flags that several commands share.
namespace shohin::cli {

constexpr size_t kMaxTokenCount = size_t{1} << 24;

CLI::Option* add_text(CLI::App& flags, const std::string& names, const std::string& description,
                      const std::function<void(const std::string&)>& take);
size_t parse_count(std::string_view flag, std::string_view text, size_t min_value, size_t max_value);
// Adds a flag that takes a whole decimal number within a range.
CLI::Option* add_count(CLI::App& flags, const std::string& names, size_t& value, size_t min_value, size_t max_value,
                       const std::string& description);
// Parses a number with a decimal point. CLI11's own parser would read 0,7 as 7.
double parse_real(std::string_view flag, const std::string& text);
CLI::Option* add_real(CLI::App& flags, const std::string& name, double& value, const std::string& description);
// Adds a flag that takes a comma-separated list of whole numbers.
void add_counts(CLI::App& flags, const std::string& names, std::vector<size_t>& values, const std::string& description);

CLI::Option* add_model(CLI::App& flags, std::string& model);
// --sha256 and --manifest.
void add_pin(CLI::App& flags, checkpoint::Pin& pin);
void add_database(CLI::App& flags, std::string& database);
void add_threads(CLI::App& flags, size_t& threads);
// If `reference` is not null, --backend also accepts the value `reference`, which sets it to true.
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
