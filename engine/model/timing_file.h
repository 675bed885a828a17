#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace shohin {

// Measurements that are kept, so that the choices made from them are the same in every run. A line is
// "what was timed = nanoseconds" or "what was timed = nanoseconds by the winning variant".
class TimingFile {
 public:
  static constexpr size_t kMaxBytes = size_t{4} << 20;

  struct Timing {
    double seconds = 0;
    std::string variant;
  };

  // A cache only saves time, so one that cannot be read or written is no error. A user's own file is.
  enum class Owner : uint8_t { kCache, kUser };

  TimingFile(std::filesystem::path path, Owner owner);

  std::optional<Timing> find(const std::string& subject) const;
  void set(const std::string& subject, Timing timing);
  // Keeps what other processes have added since the file was read.
  void save();

 private:
  std::map<std::string, Timing> read() const;

  std::filesystem::path path_;
  Owner owner_;
  std::map<std::string, Timing> timings_;
};

}  // namespace shohin
