#include "platform/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "platform/fail.h"
#include "platform/machine.h"

namespace shohin {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

int open_flags(FileHandle::Mode mode) {
  if (mode == FileHandle::Mode::kRead) return O_RDONLY;
  return O_WRONLY | O_CREAT | (mode == FileHandle::Mode::kAppend ? O_APPEND : O_TRUNC);
}

fs::path user_folder(const char* variable, const char* under_home) {
  if (std::string folder = environment(variable); !folder.empty()) return folder;
  const std::string home = environment("HOME");
  if (home.empty()) fail("neither {} nor HOME is set", variable);
  return fs::path(home) / under_home;
}

// Opening a pipe would block until it has a writer.
fs::path mappable(const fs::path& path) {
  if (fs::exists(path) && !fs::is_regular_file(path)) fail("{} is not a regular file", path.string());
  return path;
}

fs::path temporary_beside(const fs::path& target) {
  // Renaming over a device or a pipe would replace it.
  if (fs::exists(target) && !fs::is_regular_file(target)) fail("cannot write {}: not a regular file", target.string());
  if (target.has_parent_path() && !fs::is_directory(target.parent_path())) {
    fail("cannot write {}: the folder {} does not exist", target.string(), target.parent_path().string());
  }
  return fmt::format("{}.{}.part", target.string(), getpid());
}

}  // namespace

FileHandle::FileHandle(const fs::path& path, Mode mode, std::string name)
    : name_(std::move(name)), descriptor_(open(path.c_str(), open_flags(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to("open");
}

FileHandle::~FileHandle() { close(descriptor_); }

void FileHandle::fail_to(std::string_view action) const {
  const bool is_full = errno == ENOSPC || errno == EDQUOT;
  fail("cannot {} {}: {}{}", action, name_, last_error(), is_full ? "; make room and run it again" : "");
}

FileHandle::Version FileHandle::version() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_to("examine");
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  return {static_cast<size_t>(status.st_size), written.tv_sec, written.tv_nsec};
}

size_t FileHandle::read(std::span<uint8_t> into) {
  for (;;) {
    const ssize_t count = ::read(descriptor_, into.data(), into.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) fail_to("read");
  }
}

void FileHandle::read_at(size_t offset, std::span<uint8_t> into) const {
  for (size_t done = 0; done < into.size();) {
    const ssize_t count = pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) fail("{} has been cut short since it was opened", name_);
    if (count < 0 && errno != EINTR) fail_to("read");
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void FileHandle::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to("write");
    if (count > 0) bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void FileHandle::append_whole(Bytes bytes) {
  const size_t before = size();
  try {
    write(bytes);
  } catch (const Error&) {
    if (size() > before) truncate(before);
    throw;
  }
}

void FileHandle::truncate(size_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("truncate");
}

void FileHandle::sync() {
  if (fsync(descriptor_) != 0) fail_to("write");
}

bool FileHandle::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail_to("lock");
  return false;
}

void FileHandle::lock() {
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (errno != EINTR) fail_to("lock");
  }
}

MappedFile::MappedFile(const fs::path& path)
    : file_(mappable(path), FileHandle::Mode::kRead), opened_(file_.version()) {
  const size_t size = opened_.size;
  if (size == 0) return;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
  if (address == MAP_FAILED) fail("cannot map {}: {}", path.string(), last_error());
  bytes_ = {static_cast<const uint8_t*>(address), size};
  guard_.emplace(bytes_);
  // If memory has room for a few copies of the file, leave it in the page cache to speed up the next load.
  constexpr size_t kCopies = 3;
  drops_cache_ = machine::available_memory().value_or(SIZE_MAX) / kCopies < size;
}

MappedFile::~MappedFile() {
  guard_.reset();
  if (!bytes_.empty()) munmap(const_cast<uint8_t*>(bytes_.data()), bytes_.size());
}

// A write updates the modification time before it changes any byte. So if this check passes, earlier reads were valid.
void MappedFile::require_unchanged() const {
  const FileHandle::Version now = file_.version();
  if (now != opened_) {
    throw FileChanged(fmt::format(
        "{} has been {} since it was opened; start again, and replace a file in use by renaming another over it",
        file_.name(), now.size < opened_.size ? "cut short" : "written to"));
  }
  if (guard_ && guard_->faulted())
    throw FileChanged(fmt::format("{} can no longer be read; check its disk", file_.name()));
}

void MappedFile::release(Bytes part) const {
  require_unchanged();
  // A page fault also maps the neighbouring pages, up to a huge page, so the range is widened to release those too.
  constexpr size_t kReach = size_t{2} << 20;
  const auto start = static_cast<size_t>(part.data() - bytes_.data());
  const size_t first = start / kReach * kReach;
  const size_t end = std::min(round_up(start + part.size(), kReach), bytes_.size());
  madvise(const_cast<uint8_t*>(bytes_.data()) + first, end - first, MADV_DONTNEED);
#ifdef POSIX_FADV_DONTNEED
  if (drops_cache_)
    posix_fadvise(file_.descriptor(), static_cast<off_t>(first), static_cast<off_t>(end - first), POSIX_FADV_DONTNEED);
#endif
}

std::vector<uint8_t> MappedFile::copy(Bytes part) const {
  std::vector<uint8_t> content(part.size());
  try {
    file_.read_at(static_cast<size_t>(part.data() - bytes_.data()), content);
  } catch (const Error&) {
    require_unchanged();
    throw;
  }
  require_unchanged();
  return content;
}

AtomicFile::AtomicFile(const fs::path& target)
    : target_(target),
      temporary_(temporary_beside(target)),
      leftover_(temporary_),
      file_(temporary_, FileHandle::Mode::kReplace, target) {}

AtomicFile::~AtomicFile() { unlink(temporary_.c_str()); }

void AtomicFile::commit() {
  file_.sync();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail("cannot write {}: {}", target_.string(), last_error());
}

std::string read_file(const fs::path& path, size_t limit) {
  FileHandle file(path, FileHandle::Mode::kRead);
  const auto require_within_limit = [&](size_t bytes) {
    if (bytes > limit) fail("{} is larger than the limit of {} bytes", path.string(), limit);
  };
  require_within_limit(file.size());
  std::string content;
  std::array<uint8_t, 1 << 16> piece{};
  while (const size_t count = file.read(piece)) {
    require_within_limit(content.size() + count);
    content += as_text(Bytes(piece).first(count));
  }
  return content;
}

void require_disk_space(const fs::path& folder, size_t bytes) {
  std::error_code unknown;
  const size_t available = fs::space(folder, unknown).available;
  if (!unknown && available < bytes) {
    fail("{} has {} free, and {} are needed; make room and run it again", folder.string(), format_bytes(available),
         format_bytes(bytes));
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path user_cache_folder() { return user_folder("XDG_CACHE_HOME", ".cache"); }
fs::path user_data_folder() { return user_folder("XDG_DATA_HOME", ".local/share"); }

}  // namespace shohin
