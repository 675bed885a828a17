#pragma once

#include <optional>
#include <string>

namespace shohin::hub {

// A file in a Hugging Face repository.
struct RemoteFile {
  std::string repo;
  std::string file;
  std::string revision = "main";
  std::string sha256;  // The catalogue's hash. It is empty if the user named a revision.

  std::string name() const { return repo + "/" + file; }
};

// A catalogue name, OWNER/REPO/FILE or OWNER/REPO:FILE, each with an optional @REVISION. Empty for anything else.
std::optional<RemoteFile> parse_remote_name(std::string_view name);

// Converts llama.cpp's OWNER/REPO[:TYPE] to OWNER/REPO/FILE. If `file` is empty, the file is looked up in the
// catalogue.
std::string name_from_repo(std::string_view repo_and_type, std::string_view file);

}  // namespace shohin::hub
