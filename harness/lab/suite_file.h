#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shohin::lab {

using Words = std::vector<std::string>;

// One child process.
struct Entry {
  struct Server {
    std::string url;
    Words start;
    Words stop;
  };

  std::string name;
  Words arguments;  // The arguments to the shohin program.
  std::optional<Server> server;
};

struct SuiteFile {
  static constexpr size_t kMaxBytes = size_t{1} << 20;
  static constexpr size_t kMaxEntries = 10000;

  std::string name;
  std::string sha256;
  std::string power_mode;  // Empty if any mode is accepted.
  bool needs_mains = false;
  double cool_down_seconds = 0;
  std::optional<double> below_celsius;
  double entry_seconds = 0;
  double start_seconds = 0;
  std::vector<Entry> entries;
};

// Unless a file has that name, "jetson" and "mac" are the built-in suites.
SuiteFile read_suite_file(const std::string& path);

}  // namespace shohin::lab
