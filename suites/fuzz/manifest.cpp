// Fuzzes the manifest, which is a user's list of files and hashes.
#include "harness/checkpoint/manifest.h"

#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

void read_manifest(std::string_view text) {
  for (const checkpoint::Entry& entry : checkpoint::parse_manifest(text, "input")) {
    require(!entry.file.empty() && is_utf8(entry.file), "an entry names a file");
    require(entry.file.find_first_of("/\\") == std::string::npos, "a name has no folder");
    require(entry.sha256.empty() ||
                (entry.sha256.size() == 64 && entry.sha256.find_first_not_of("0123456789abcdef") == std::string::npos),
            "a hash has its one spelling");
  }
}

}  // namespace

Target manifest_target() { return {written_seeds("manifest"), read_manifest}; }

}  // namespace shohin::fuzz
