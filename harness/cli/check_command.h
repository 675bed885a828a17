#pragma once

#include "harness/cli/storing_command.h"
#include "harness/run/run_checks.h"

namespace shohin::cli {

// The base of the commands that run and store checks. Each add_*() call adds a group of checks and its flags.
class CheckCommand : public StoringCommand {
 public:
  CheckCommand(CLI::App& program, const std::string& name, const std::string& description);

  void add_verify();
  // Returns the part's options, for flags and defaults that differ between commands.
  parity::Options& add_parity();
  speed::Options& add_bench(speed::Options defaults);
  void add_engine();
  void add_extended();

  CheckRequest& request() { return request_; }

 protected:
  int run(Progress& progress) override;
  const Findings& findings() const { return findings_; }

 private:
  CheckRequest request_;
  Findings findings_;
};

}  // namespace shohin::cli
