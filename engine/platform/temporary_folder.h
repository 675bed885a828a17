#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "platform/fail.h"

namespace shohin {

// Removed, with all that it holds, when it goes.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "shohin-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) fail("cannot make {}", name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code left_behind;
    std::filesystem::remove_all(path_, left_behind);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace shohin
