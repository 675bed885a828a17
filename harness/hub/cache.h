#pragma once

#include <filesystem>
#include <optional>

#include "harness/hub/remote_file.h"

namespace shohin::hub {

// One repository's folder in the cache that Hugging Face's tools share, found by their variables.
class RepoCache {
 public:
  explicit RepoCache(const std::string& repo);

  std::filesystem::path blob(const std::string& id) const { return folder_ / "blobs" / id; }
  std::filesystem::path partial_blob(const std::string& id) const { return blob(id + ".incomplete"); }
  std::filesystem::path lock(const std::string& id) const;

  // The file's path, if it is there.
  std::optional<std::filesystem::path> find(const RemoteFile& remote) const;
  // Makes a finished blob appear under its name, and returns that path.
  std::filesystem::path publish(const RemoteFile& remote, const std::string& commit, const std::string& id) const;

 private:
  std::filesystem::path folder_;
};

std::string endpoint();
std::string access_token();
bool offline();

}  // namespace shohin::hub
