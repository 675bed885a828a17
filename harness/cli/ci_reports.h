#pragma once

#include <CLI/App.hpp>

#include "harness/record/recorder.h"

namespace shohin::cli {

// --junit and --summary. A CI job reads these files whatever the exit code, so they are written after an error too.
class CiReports {
 public:
  CiReports(CLI::App& flags, const RunDestination& destination);

  // Checks both paths before the long work. The JUnit file says "unfinished" from now on, so that a job which is
  // killed cannot leave an earlier pass behind.
  void begin();
  void write(const results::Run& run, bool inconclusive_fails);
  // Reports the error in whichever files can be written. It never throws, because the caller still has to show the
  // error.
  void write_error(std::string_view cause) noexcept;

 private:
  // Empty if the flag was not given. It can be read even after the command line was refused.
  std::string path_of(const CLI::Option& flag) const;
  void write_junit(const std::string& text) const;
  void append_summary(const std::string& text) const;

  CLI::App& flags_;
  const RunDestination& destination_;
  CLI::Option* junit_;
  CLI::Option* summary_;
};

}  // namespace shohin::cli
