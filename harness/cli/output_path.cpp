#include "harness/cli/output_path.h"

#include "gguf/types.h"
#include "platform/fail.h"
#include "platform/files.h"

namespace shohin::cli {

void require_replaceable(const std::filesystem::path& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return;
  constexpr std::string_view kSqliteMagic = "SQLite format 3";
  const FileHandle file(path, FileHandle::Mode::kRead);
  std::vector<uint8_t> start(std::min(file.size(), kSqliteMagic.size()));
  file.read_at(0, start);
  const bool is_database = as_text(start) == kSqliteMagic;
  if (is_database || as_text(start).starts_with(gguf::kMagic))
    fail("{} is a {}, so it is not written to; choose another name", path.string(), is_database ? "database" : "model");
}

bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second) {
  namespace fs = std::filesystem;
  std::error_code absent;
  return fs::equivalent(first, second, absent) ||
         fs::weakly_canonical(fs::absolute(first)) == fs::weakly_canonical(fs::absolute(second));
}

}  // namespace shohin::cli
