#pragma once

#include <filesystem>

namespace shohin::cli {

// Fails if `path` holds a SQLite database or a GGUF model, so that a report or an export never overwrites one.
void require_replaceable(const std::filesystem::path& path);
// True if the two name one file, whether or not it exists yet.
bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second);

}  // namespace shohin::cli
