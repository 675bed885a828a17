#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace shohin {

// Stored timings, so that the choices that depend on them are the same in every run. Each line has the form "subject =
// nanoseconds" or "subject = nanoseconds by fastest variant".
class TimingFile {
 public:
  static constexpr size_t kMaxBytes = size_t{4} << 20;

  struct Timing {
    double seconds = 0;
    std::string variant;
  };

  // A cache file only saves time, so failing to read or write it is ignored. For a file that the user named, it is an
  // error.
  enum class Owner : uint8_t { kCache, kUser };

  TimingFile(std::filesystem::path path, Owner owner);

  std::optional<Timing> find(const std::string& subject) const;
  void set(const std::string& subject, Timing timing);
  // Writes the file, and keeps any entries that other processes have added since it was read.
  void save();

 private:
  std::map<std::string, Timing> read() const;

  std::filesystem::path path_;
  Owner owner_;
  std::map<std::string, Timing> timings_;
};

}  // namespace shohin
