#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>

#include "platform/fail.h"
#include "platform/leftover.h"

namespace shohin {

// A folder that is removed, with its contents, on destruction. If a signal ends the process, the files that were named
// through operator/ are removed, and then the folder.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "shohin-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      fail("cannot make {}: {}; set TMPDIR to another folder", name, std::strerror(errno));
    path_ = name;
    leftovers_.try_emplace(path_, path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code left_behind;
    std::filesystem::remove_all(path_, left_behind);
  }

  std::filesystem::path operator/(const std::string& name) const {
    return leftovers_.try_emplace(path_ / name, path_ / name).first->first;
  }

 private:
  std::filesystem::path path_;
  mutable std::map<std::filesystem::path, Leftover> leftovers_;
};

}  // namespace shohin
