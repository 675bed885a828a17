#pragma once

#include "harness/cli/ci_reports.h"
#include "harness/cli/flags.h"
#include "harness/record/recorder.h"
#include "harness/subject/subject.h"

namespace shohin::cli {

// A command that stores a run, prints it, and exits by its verdict.
class StoringCommand : public Command {
 public:
  StoringCommand(CLI::App& program, const std::string& name, const std::string& description);
  using Command::flags;
  void note_error(std::string_view cause) noexcept override;

 protected:
  const RunDestination& destination() const { return destination_; }
  // Adds --junit and --summary. The command calls begin_reports() before its work.
  void add_reports() { reports_.emplace(flags(), destination_); }
  void begin_reports() { reports_.value().begin(); }
  // Prints the run, writes its reports and gives the exit code.
  int present(const results::Run& run, Progress& progress, bool inconclusive_fails = true);
  virtual void show(const results::Run& run);

 private:
  RunDestination destination_;
  std::optional<CiReports> reports_;
};

// Adds a flag whose text is stored in the database, with a limit on its length.
void add_note(CLI::App& flags, const std::string& name, std::string& note, const std::string& description);
// Adds the flags that describe another server, except its URL and model name.
void add_endpoint_flags(CLI::App& flags, EndpointOptions& options);
// Adds the flags that choose what is tested: the server at --url, or Shohin's own engine.
void add_subject_flags(CLI::App& flags, SubjectOptions& options, bool with_reference);

}  // namespace shohin::cli
