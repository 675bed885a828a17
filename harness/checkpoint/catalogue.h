#pragma once

#include <optional>
#include <span>
#include <string>

#include "harness/checkpoint/published_output.h"

namespace shohin::checkpoint {

// What is known of one file. Any field but `file` may be empty.
struct Entry {
  std::string file;
  std::optional<size_t> bytes;
  std::string sha256;
  bool corroborated = true;
  std::string name;  // A short name, such as bonsai-27b.
  std::string repo;
  std::string revision;
  std::optional<PublishedOutput> output;
};

std::span<const Entry> catalogue();
// Finds an entry by its short name, or by its GGUF file name with or without the extension. Case is ignored.
const Entry* find_by_name(std::string_view name);
const Entry* find_by_hash(std::span<const Entry> entries, std::string_view sha256);

}  // namespace shohin::checkpoint
