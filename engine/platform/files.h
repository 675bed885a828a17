#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "platform/bytes.h"
#include "platform/fault_guard.h"
#include "platform/leftover.h"
#include "shohin/error.h"

namespace shohin {

// An open file. Every failure throws an Error that names the path.
class FileHandle {
 public:
  enum class Mode : uint8_t { kRead, kReplace, kAppend };

  struct Version {
    size_t size = 0;
    int64_t written_seconds = 0;
    int64_t written_nanoseconds = 0;

    bool operator==(const Version&) const = default;
  };

  FileHandle(const std::filesystem::path& path, Mode mode) : FileHandle(path, mode, path) {}
  // Error messages use `name` instead of the path, which suits a temporary file that the user does not know about.
  FileHandle(const std::filesystem::path& path, Mode mode, std::string name);
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  Version version() const;
  size_t size() const { return version().size; }
  size_t read(std::span<uint8_t> into);
  // Fills all of `into`.
  void read_at(size_t offset, std::span<uint8_t> into) const;
  void write(Bytes bytes);
  // Appends all the bytes, or none of them if it fails.
  void append_whole(Bytes bytes);
  void truncate(size_t size = 0);
  void sync();
  // These take an exclusive advisory lock, which is held until the handle is closed or the process ends.
  bool try_lock();
  void lock();

 private:
  [[noreturn]] void fail_to(std::string_view action) const;

  std::string name_;
  int descriptor_;
};

// The file changed after it was opened, so data read from it can no longer be trusted.
class FileChanged : public Error {
 public:
  using Error::Error;
};

// A read-only memory mapping. Renaming another file over the path does not affect it. If the file is truncated or
// modified, reading bytes() is still safe but may return anything. So a reader must finish by calling release() or
// require_unchanged(), which throw FileChanged in that case.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  void require_unchanged() const;
  // Removes these pages from the process's resident set. If memory is short it also drops them from the page cache,
  // which a Jetson's GPU driver does not count as free. The pages remain readable.
  void release(Bytes part) const;
  // Reads a part without making its pages resident.
  std::vector<uint8_t> copy(Bytes part) const;

 private:
  FileHandle file_;
  FileHandle::Version opened_;
  Bytes bytes_;
  std::optional<FaultGuard> guard_;
  bool drops_cache_ = false;
};

// Writes to a temporary file and renames it on commit(), so that a failure or a signal leaves the old file intact.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(Bytes bytes) { file_.write(bytes); }
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Leftover leftover_;
  FileHandle file_;
};

// Reads a whole file or pipe. Throws if it has more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, size_t limit);

// Throws, giving both sizes, if the disk that holds `folder` has fewer than `bytes` free.
void require_disk_space(const std::filesystem::path& folder, size_t bytes);

// Returns an environment variable's value, or an empty string if it is not set.
std::string environment(const char* name);
std::filesystem::path user_cache_folder();
std::filesystem::path user_data_folder();

}  // namespace shohin
