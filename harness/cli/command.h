#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "harness/common/progress.h"

namespace shohin::cli {

enum ExitCode : uint8_t { kPass = 0, kFailed = 1, kBadInput = 2, kInconclusive = 3 };

// A subcommand. Its constructor declares the flags, and run() acts on them.
class Command {
 public:
  Command(CLI::App& program, const std::string& name, const std::string& description);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  bool chosen() const { return flags_.parsed(); }
  int execute();
  // Called with the cause if the command line is refused or the command throws.
  virtual void note_error(std::string_view /*cause*/) noexcept {}

 protected:
  virtual int run(Progress& progress) = 0;

  CLI::App& flags() { return flags_; }
  bool wants_json() const { return json_; }

 private:
  CLI::App& flags_;
  bool json_ = false;
  bool quiet_ = false;
};

// To standard output. Bytes that are not UTF-8 become U+FFFD.
void print_json(const nlohmann::ordered_json& document);
void print(std::string_view text);
void print_devices(bool as_json);

std::unique_ptr<Command> make_bench(CLI::App& program);
std::unique_ptr<Command> make_chat(CLI::App& program);
std::unique_ptr<Command> make_check(CLI::App& program);
std::unique_ptr<Command> make_compare(CLI::App& program);
std::unique_ptr<Command> make_complete(CLI::App& program);
std::unique_ptr<Command> make_devices(CLI::App& program);
std::unique_ptr<Command> make_export(CLI::App& program);
std::unique_ptr<Command> make_gate(CLI::App& program);
std::unique_ptr<Command> make_import(CLI::App& program);
std::unique_ptr<Command> make_inspect(CLI::App& program);
std::unique_ptr<Command> make_lab(CLI::App& program);
std::unique_ptr<Command> make_load(CLI::App& program);
std::unique_ptr<Command> make_logits(CLI::App& program);
std::unique_ptr<Command> make_merge(CLI::App& program);
std::unique_ptr<Command> make_parity(CLI::App& program);
std::unique_ptr<Command> make_pull(CLI::App& program);
std::unique_ptr<Command> make_report(CLI::App& program);
std::unique_ptr<Command> make_runs(CLI::App& program);
std::unique_ptr<Command> make_serve(CLI::App& program);
std::unique_ptr<Command> make_synth(CLI::App& program);
std::unique_ptr<Command> make_tokenize(CLI::App& program);
std::unique_ptr<Command> make_tools(CLI::App& program);
std::unique_ptr<Command> make_verify(CLI::App& program);

}  // namespace shohin::cli
