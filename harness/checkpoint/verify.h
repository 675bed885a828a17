#pragma once

#include "harness/checkpoint/catalogue.h"
#include "results/run.h"

namespace shohin::checkpoint {

struct Identity {
  std::string file;  // The name without its folder.
  size_t bytes = 0;
  std::string sha256;
};

// Passes on a known hash. Fails if the list has other content under this name. A file of which the list knows too
// little is inconclusive, with a reason that starts with "unknown". `source` names the list.
results::Check verify(const Identity& identity, std::span<const Entry> entries, std::string_view source);

}  // namespace shohin::checkpoint
