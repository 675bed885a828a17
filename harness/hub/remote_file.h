#pragma once

#include <optional>
#include <string>

namespace shohin::hub {

// A file in a Hugging Face repository.
struct RemoteFile {
  std::string repo;
  std::string file;
  std::string revision = "main";
  std::string sha256;  // What the catalogue vouches for, unless the user named a revision.

  std::string name() const { return repo + "/" + file; }
};

// A catalogue name, OWNER/REPO/FILE or OWNER/REPO:FILE, each with an optional @REVISION. Empty for anything else.
std::optional<RemoteFile> parse_remote_name(std::string_view name);

}  // namespace shohin::hub
