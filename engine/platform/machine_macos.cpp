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

// A value narrower than 64 bits fills the low bytes.
std::optional<size_t> number(const char* name) {
  uint64_t value = 0;
  size_t size = sizeof value;
  if (sysctlbyname(name, &value, &size, nullptr, 0) != 0) return std::nullopt;
  return value;
}

std::optional<std::string> text_of(const char* name) {
  std::array<char, 256> text{};
  size_t size = text.size() - 1;
  if (sysctlbyname(name, text.data(), &size, nullptr, 0) != 0) return std::nullopt;
  return text.data();
}

}  // namespace

std::optional<std::string> cpu_name() { return text_of("machdep.cpu.brand_string"); }

// Some chips have two levels of fast cores and no efficiency cores. If the levels have no names, the first is the fast
// one.
size_t usable_cores() {
  size_t cores = 0;
  for (size_t level = 0; level < number("hw.nperflevels").value_or(0); ++level) {
    const std::string key = "hw.perflevel" + std::to_string(level);
    const auto name = text_of((key + ".name").c_str());
    if (name ? *name != "Efficiency" : level == 0) cores += number((key + ".physicalcpu").c_str()).value_or(0);
  }
  return cores > 0 ? cores : number("hw.physicalcpu").value_or(1);
}

// Every Arm Mac has the dot product extension, but older versions of macOS lack the key that reports it.
bool has_dotprod() { return number("hw.optional.arm64").value_or(0) != 0; }
bool enable_amx() { return false; }

std::optional<size_t> total_memory() { return number("hw.memsize"); }
// macOS compresses and evicts memory on demand, and does not report how much that could free.
std::optional<size_t> available_memory() { return std::nullopt; }

size_t peak_resident_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<size_t>(usage.ru_maxrss);
}

// macOS cannot reset the peak.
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
