#pragma once

#include "harness/cli/command.h"
#include "harness/run_checks.h"

namespace shohin::cli {

// What the commands that run and store checks have in common. Each part that is added brings its flags.
class CheckCommand : public Command {
 public:
  CheckCommand(CLI::App& program, const std::string& name, const std::string& description);

  void add_verify();
  // Returns the part's options, for flags and defaults that differ between commands.
  parity::Options& add_parity();
  speed::Options& add_bench(speed::Options defaults);
  void add_engine();
  using Command::flags;

  CheckRequest& request() { return request_; }

 protected:
  int run(Progress& progress) override;
  virtual void show(const Findings& findings);

 private:
  CheckRequest request_;
};

}  // namespace shohin::cli
