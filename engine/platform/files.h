#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "platform/bytes.h"

namespace shohin {

// An open file. Every failure is an Error that names the path.
class FileHandle {
 public:
  enum class Mode : uint8_t { kRead, kReplace, kAppend };

  FileHandle(std::filesystem::path path, Mode mode);
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();

  int descriptor() const { return descriptor_; }
  size_t size() const;
  size_t read(std::span<uint8_t> into);
  // Fills all of `into`.
  void read_at(size_t offset, std::span<uint8_t> into) const;
  void write(Bytes bytes);
  void truncate();
  void sync();
  // An exclusive advisory lock, held until the handle closes or the process dies.
  bool try_lock();
  void lock();

 private:
  [[noreturn]] void fail_to(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  // Takes these pages out of the process's resident set, and out of the system's cache too if memory is short: a
  // Jetson's driver does not count that cache as free. They stay readable.
  void release(Bytes part) const;
  // Reads a part without making its pages resident.
  std::vector<uint8_t> copy(Bytes part) const;

 private:
  FileHandle file_;
  Bytes bytes_;
  bool drops_cache_ = false;
};

// Writes beside the target and renames on commit(), so that a failure leaves what was there before.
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
  FileHandle file_;
};

// Reads pipes too. A file of more than `limit` bytes is an error.
std::string read_file(const std::filesystem::path& path, size_t limit);

// Fails, with both figures, if the disk that holds `folder` has less room.
void require_disk_space(const std::filesystem::path& folder, size_t bytes);

// The variable's value; empty if it is not set.
std::string environment(const char* name);
std::filesystem::path user_cache_folder();
std::filesystem::path user_data_folder();

}  // namespace shohin
