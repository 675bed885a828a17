#pragma once

#include <filesystem>
#include <optional>
#include <span>

// What Linux lets this process use, as the files under `root` tell it. Control groups of both versions count, each with
// the tightest limit on the way up.
namespace shohin::machine {

// The physical cores among these CPUs, less the slow ones of a hybrid processor, and at most the quota. At least 1.
size_t allowed_cores(const std::filesystem::path& root, std::span<const size_t> cpus);

// What is left under the memory limit, if there is one. The group's page cache counts as free.
std::optional<size_t> allowed_memory(const std::filesystem::path& root);

}  // namespace shohin::machine
