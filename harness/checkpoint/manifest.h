#pragma once

#include <vector>

#include "harness/checkpoint/catalogue.h"

namespace shohin::checkpoint {

constexpr size_t kMaxManifestBytes = size_t{16} << 20;

// A user's list of files and hashes: JSON, the output of sha256sum or shasum, or a table with a header.
// `name` is for messages.
std::vector<Entry> parse_manifest(std::string_view text, std::string_view name);

}  // namespace shohin::checkpoint
