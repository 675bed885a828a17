#include <fmt/format.h>
#include <sys/utsname.h>

#include <cstdlib>

#include "platform/machine.h"

namespace shohin::machine {
namespace {

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

bool has_avx2() {
#ifdef __x86_64__
  // Every processor with AVX2 and FMA also has F16C.
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

bool has_avx512() {
#ifdef __x86_64__
  return has_avx2() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
         __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

std::optional<double> load_average() {
  double load = 0;
  if (getloadavg(&load, 1) != 1) return std::nullopt;
  return load;
}

std::string operating_system() {
  const utsname names = system_names();
  return fmt::format("{} {} {}", names.sysname, names.release, names.machine);
}

std::string host_name() { return system_names().nodename; }

}  // namespace shohin::machine
