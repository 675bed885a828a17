#include "harness/hub/cache.h"

#include <algorithm>

#include "harness/checkpoint/digest.h"
#include "platform/fail.h"
#include "platform/strings.h"

namespace shohin::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kCommitDigits = 40;
constexpr size_t kMaxSmallFileBytes = 4096;

std::optional<fs::path> path_variable(const char* name) {
  const std::string value = environment(name);
  if (value.empty()) return std::nullopt;
  return value.starts_with("~/") ? environment("HOME") + value.substr(1) : value;
}

fs::path home() {
  const auto chosen = path_variable("HF_HOME");
  return chosen ? *chosen : user_cache_folder() / "huggingface";
}

fs::path cache_root() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto chosen = path_variable(name)) return *chosen;
  }
  return home() / "hub";
}

std::string small_file(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent) ? std::string(trim(read_file(path, kMaxSmallFileBytes))) : "";
}

}  // namespace

RepoCache::RepoCache(const std::string& repo)
    : folder_(cache_root() / ("models--" + std::string(repo).replace(repo.find('/'), 1, "--"))) {}

fs::path RepoCache::lock(const std::string& id) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (id + ".lock");
}

std::optional<fs::path> RepoCache::find(const RemoteFile& remote) const {
  std::error_code absent;
  // A file with the catalogue's hash is accepted under any revision.
  if (!remote.sha256.empty()) {
    for (const fs::directory_entry& snapshot : fs::directory_iterator(folder_ / "snapshots", absent)) {
      fs::path path = snapshot.path() / remote.file;
      if (fs::equivalent(path, blob(remote.sha256), absent)) return path;
    }
    if (!checkpoint::is_hex(remote.revision, kCommitDigits)) return std::nullopt;
  }
  const std::string commit = checkpoint::is_hex(remote.revision, kCommitDigits)
                                 ? remote.revision
                                 : small_file(folder_ / "refs" / remote.revision);
  fs::path path = folder_ / "snapshots" / commit / remote.file;
  if (!checkpoint::is_hex(commit, kCommitDigits) || !fs::exists(path, absent)) return std::nullopt;
  return path;
}

fs::path RepoCache::publish(const RemoteFile& remote, const std::string& commit, const std::string& id) const {
  fs::path path = folder_ / "snapshots" / commit / remote.file;
  const fs::path link = path.string() + ".link";
  fs::create_directories(path.parent_path());
  fs::remove(link);
  fs::create_symlink(blob(id).lexically_relative(path.parent_path()), link);
  fs::rename(link, path);
  if (remote.revision != commit) {
    const fs::path reference = folder_ / "refs" / remote.revision;
    fs::create_directories(reference.parent_path());
    AtomicFile file(reference);
    file.write(bytes_of(commit));
    file.commit();
  }
  return path;
}

std::string endpoint() {
  const std::string chosen = environment("HF_ENDPOINT");
  return chosen.empty() ? "https://huggingface.co" : chosen.substr(0, chosen.find_last_not_of('/') + 1);
}

std::string access_token() {
  std::string token(trim(environment("HF_TOKEN")));
  if (token.empty()) {
    const auto chosen = path_variable("HF_TOKEN_PATH");
    token = small_file(chosen ? *chosen : home() / "token");
  }
  if (std::any_of(token.begin(), token.end(), [](uint8_t c) { return c <= ' ' || c > '~'; })) {
    fail("the Hugging Face token holds a space or a control character");
  }
  return token;
}

bool offline() {
  const std::string value = lowercase(environment("HF_HUB_OFFLINE"));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

}  // namespace shohin::hub
