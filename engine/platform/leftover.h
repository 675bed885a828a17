#pragma once

#include <filesystem>
#include <string>

#include "platform/signal_list.h"

namespace shohin {

// Cleans up after a fatal signal, which ends the process without running destructors. While a Leftover exists, the
// signal handler first removes its file or empty folder, or sends SIGTERM to its child process. Signals that the
// process already ignores or handles are not affected.
class Leftover {
 public:
  struct Child {
    int id = 0;  // The argument for kill(): a process id, or a negated process group id.
  };
  struct Name {
    std::string path;
    Child child;
    std::atomic<bool> armed = false;  // Whichever of the handler and the destructor clears this flag owns the entry.
  };

  explicit Leftover(const std::filesystem::path& path) : Leftover(path, {}) {}
  explicit Leftover(Child child) : Leftover({}, child) {}
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

 private:
  Leftover(const std::filesystem::path& path, Child child);

  SignalList<Name>::Entry& name_;
};

}  // namespace shohin
