#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "platform/allowance.h"
#include "platform/machine.h"
#include "platform/strings.h"

namespace shohin::machine {
namespace {

std::optional<std::string> first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  return line;
}

// Returns the value from the first line of the form "name: value".
std::optional<std::string> field(const char* path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::string_view text = line;
    const size_t colon = text.find(':');
    if (colon != std::string::npos && trim(text.substr(0, colon)) == name) {
      return std::string(trim(text.substr(colon + 1)));
    }
  }
  return std::nullopt;
}

std::optional<size_t> kibibyte_field(const char* path, std::string_view name) {
  const std::string text = field(path, name).value_or("");
  const auto count = parse_unsigned(text.substr(0, text.find(' ')));
  if (!count) return std::nullopt;
  return *count * 1024;
}

}  // namespace

std::optional<std::string> cpu_name() {
  if (auto name = field("/proc/cpuinfo", "model name")) return name;
  // Arm boards give their name in the device tree, as a null-terminated string.
  const auto board = first_line("/proc/device-tree/model");
  if (!board) return std::nullopt;
  return board->substr(0, board->find('\0'));
}

size_t usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::max(1U, std::thread::hardware_concurrency());
  std::vector<size_t> cpus;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return allowed_cores("/", cpus);
}

bool has_dotprod() {
#ifdef __aarch64__
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool enable_amx() {
#ifdef __x86_64__
  // Older system headers do not define these constants.
  constexpr unsigned kAmxTileAndBf16 = (1U << 24) | (1U << 22);
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
  return (features & kAmxTileAndBf16) == kAmxTileAndBf16 && __builtin_cpu_supports("avx512bf16") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

std::optional<size_t> total_memory() { return kibibyte_field("/proc/meminfo", "MemTotal"); }

std::optional<size_t> available_memory() {
  const auto in_system = kibibyte_field("/proc/meminfo", "MemAvailable");
  const auto in_group = allowed_memory("/");
  return in_system && in_group ? std::min(in_system, in_group) : std::max(in_system, in_group);
}

size_t peak_resident_memory() { return kibibyte_field("/proc/self/status", "VmHWM").value_or(0); }

void reset_peak_resident_memory() {
#ifdef __GLIBC__
  malloc_trim(0);  // Otherwise, memory that earlier work has freed would still count.
#endif
  std::ofstream("/proc/self/clear_refs") << "5";
}

std::optional<std::string> installation_id() { return first_line("/etc/machine-id"); }
std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<std::string> cpu_governor() {
  return first_line("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
}

}  // namespace shohin::machine
