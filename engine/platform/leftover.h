#pragma once

#include <filesystem>
#include <string>

#include "platform/signal_list.h"

namespace shohin {

// A signal ends the process without running destructors. While one of these lives, its file or empty folder is removed
// first, or its child process is sent SIGTERM. A signal that the process ignores or handles is left alone.
class Leftover {
 public:
  struct Child {
    int id = 0;  // As kill() takes it.
  };
  struct Name {
    std::string path;
    Child child;
    std::atomic<bool> armed = false;  // Whoever turns this off owns the path.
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
