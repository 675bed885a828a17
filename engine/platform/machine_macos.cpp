#include <mach-o/dyld.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <unistd.h>
#include <uuid/uuid.h>

#include <array>
#include <cstdint>

#include "platform/machine.h"

namespace shohin::machine {
namespace {

// Narrower values fill the low bytes.
std::optional<size_t> number(const char* name) {
  uint64_t value = 0;
  size_t size = sizeof value;
  if (sysctlbyname(name, &value, &size, nullptr, 0) != 0) return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::string> cpu_name() {
  std::array<char, 256> name{};
  size_t size = name.size() - 1;
  if (sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) != 0) return std::nullopt;
  return name.data();
}

size_t usable_cores() { return number("hw.perflevel0.physicalcpu").value_or(number("hw.physicalcpu").value_or(1)); }

std::optional<size_t> total_memory() { return number("hw.memsize"); }
// The system compresses and evicts on demand, and publishes no figure for what that would free.
std::optional<size_t> available_memory() { return std::nullopt; }

size_t peak_resident_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<size_t>(usage.ru_maxrss);
}

// macOS keeps the peak for the life of the process.
void reset_peak_resident_memory() {}

std::optional<std::string> installation_id() {
  uuid_t id;
  const timespec patience{1, 0};
  if (gethostuuid(id, &patience) != 0) return std::nullopt;
  uuid_string_t text;
  uuid_unparse(id, text);
  return text;
}

std::string own_program() {
  std::array<char, 4096> path{};
  auto size = static_cast<uint32_t>(path.size());
  _NSGetExecutablePath(path.data(), &size);
  return path.data();
}

std::optional<std::string> cpu_governor() { return std::nullopt; }

}  // namespace shohin::machine
