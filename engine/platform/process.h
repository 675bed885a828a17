#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "platform/leftover.h"

namespace shohin {

// A child process, started without a shell. Its output goes to temporary files, so it never waits for a reader.
class Process {
 public:
  struct Ending {
    std::optional<int> code;  // Empty if it did not exit, or if that is not known.
    int signal = 0;           // The signal that killed it.
    int wait_error = 0;       // The errno of waitpid(), if it failed.
  };

  // With `own_group`, Ctrl-C does not reach it, and stop() reaches its children too. Throws if it cannot be started.
  explicit Process(const std::vector<std::string>& command, bool own_group = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { stop(); }

  // Waits for the child to end. Returns nothing if it is still running after `seconds`.
  std::optional<Ending> wait(double seconds);
  // Sends SIGTERM, and then SIGKILL if the child does not end.
  void stop();

  // The last 256 MiB of the child's standard output.
  std::string output() const;
  // The last line of its standard error so far.
  std::string last_message() const;
  // Describes how the child ended, and quotes last_message().
  std::string describe_ending() const;

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  File out_{std::tmpfile(), std::fclose};
  File errors_{std::tmpfile(), std::fclose};
  int id_ = 0;
  bool own_group_;
  std::optional<Ending> ending_;
  std::optional<Leftover> leftover_;
};

}  // namespace shohin
