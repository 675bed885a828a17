#include "platform/allowance.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "platform/strings.h"

namespace shohin::machine {
namespace {

using Path = std::filesystem::path;

// Returns an empty string if the file cannot be read.
std::string contents(const Path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Returns nothing for "max" and "-1", which both mean that there is no limit.
std::optional<uint64_t> number_in(const Path& path, size_t index = 0) {
  const std::string text = contents(path);
  const auto words = split(text, " \n");
  return index < words.size() ? parse_unsigned(words[index]) : std::nullopt;
}

// Returns the folders of this process's cgroup and of its ancestors. Some may not exist, because a container can see
// its own cgroup as the root while /proc still gives the host's path.
std::vector<Path> group_folders(const Path& root, std::string_view controller) {
  std::vector<Path> folders;
  const std::string groups = contents(root / "proc/self/cgroup");
  for (std::string_view line : split(groups, "\n")) {
    line.remove_prefix(line.find(':') + 1);
    const auto controllers = split(line.substr(0, line.find(':')), ",");
    if (!controllers.empty() && std::ranges::count(controllers, controller) == 0) continue;
    folders.push_back(root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller));
    for (const auto name : split(line.substr(line.find(':') + 1), "/")) folders.push_back(folders.back() / name);
  }
  return folders;
}

// The CPU quota is rounded down. Spinning threads would use up a fractional core early, and all of them would then be
// throttled until the next period.
size_t cores_of_quota(const Path& root) {
  size_t cores = SIZE_MAX;
  for (const Path& folder : group_folders(root, "cpu")) {
    for (const auto& [quota, period] :
         {std::pair(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1)),
          std::pair(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"))}) {
      if (quota && period.value_or(0) > 0) cores = std::min<size_t>(cores, *quota / *period);
    }
  }
  return cores;
}

// The list has the form "0-3,8".
bool is_listed(std::string_view list, size_t cpu) {
  return std::ranges::any_of(split(list, ",\n"), [cpu](std::string_view range) {
    const auto ends = split(range, "-");
    return !ends.empty() && parse_unsigned(ends.front()) <= cpu && cpu <= parse_unsigned(ends.back());
  });
}

size_t cache_of_group(const Path& folder) {
  const std::string text = contents(folder / "memory.stat");
  const auto words = split(text, " \n");
  size_t bytes = 0;
  for (const std::string name : {"active_file", "inactive_file"}) {
    // In cgroup v1, only the "total_" fields include the descendants.
    auto found = std::ranges::find(words, "total_" + name);
    if (found == words.end()) found = std::ranges::find(words, name);
    if (words.end() - found > 1) bytes += parse_unsigned(found[1]).value_or(0);
  }
  return bytes;
}

}  // namespace

size_t allowed_cores(const Path& root, std::span<const size_t> cpus) {
  const auto folder = [&](size_t cpu) { return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)); };
  // Intel lists its efficiency cores, and Arm gives every core a capacity.
  const std::string atoms = contents(root / "sys/devices/cpu_atom/cpus");
  const auto capacity = [&](size_t cpu) {
    return is_listed(atoms, cpu) ? 0 : number_in(folder(cpu) / "cpu_capacity").value_or(1024);
  };
  uint64_t best = 0;
  for (const size_t cpu : cpus) best = std::max(best, capacity(cpu));
  std::set<std::string> cores;
  for (const size_t cpu : cpus) {
    // Big cores with a lower clock still count. Little cores have less than half the capacity of the best.
    if (2 * capacity(cpu) < best) continue;
    const std::string siblings = contents(folder(cpu) / "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return std::max<size_t>(1, std::min(cores.size(), cores_of_quota(root)));
}

std::optional<size_t> allowed_memory(const Path& root) {
  // cgroup v1 writes "no limit" as a number near 2^63.
  constexpr uint64_t kUnlimited = uint64_t{1} << 60;
  std::optional<size_t> min_available;
  for (const Path& folder : group_folders(root, "memory")) {
    size_t limit = kUnlimited;
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      limit = std::min<size_t>(limit, number_in(folder / name).value_or(kUnlimited));
    }
    if (limit == kUnlimited) continue;
    const size_t used =
        number_in(folder / "memory.current").value_or(number_in(folder / "memory.usage_in_bytes").value_or(0));
    const size_t held = used - std::min(used, cache_of_group(folder));
    min_available = std::min(min_available.value_or(limit), limit - std::min(limit, held));
  }
  return min_available;
}

}  // namespace shohin::machine
