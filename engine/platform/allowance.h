#pragma once

#include <filesystem>
#include <optional>
#include <span>

// The CPU and memory limits that Linux puts on this process, read from /proc and /sys under `root`. Both cgroup v1 and
// v2 are supported, and the tightest limit of any ancestor applies.
namespace shohin::machine {

// Counts the physical cores among these CPUs, without the slow cores of a hybrid CPU. The result is at least 1, and
// otherwise no more than the CPU quota.
size_t allowed_cores(const std::filesystem::path& root, std::span<const size_t> cpus);

// Returns the memory that is left under the limit, if there is a limit. The cgroup's page cache counts as free.
std::optional<size_t> allowed_memory(const std::filesystem::path& root);

}  // namespace shohin::machine
