#pragma once

#include <cstddef>
#include <optional>
#include <string>

// Facts about this machine, from the operating system. A fact that the system does not provide is an empty optional.
namespace shohin::machine {

std::optional<std::string> cpu_name();
// The number of physical performance cores that this process may run on, limited by its container's CPU quota.
size_t usable_cores();

// Each of these checks all the CPU features that the kernel tier of the same name needs.
bool has_avx2();
bool has_avx512();
bool has_dotprod();
// A process must ask the system for permission to use AMX. Returns false if there is no AMX or the system refuses.
bool enable_amx();

std::optional<size_t> total_memory();
// The memory that can be allocated without swapping, within any container limit. Reclaimable cache counts as free.
std::optional<size_t> available_memory();
// The peak resident set size since the process started, or since the last reset on systems that support resetting it.
size_t peak_resident_memory();
void reset_peak_resident_memory();

std::optional<std::string> cpu_governor();
std::optional<double> load_average();
std::string operating_system();
std::string host_name();
// An identifier that was generated when the operating system was installed.
std::optional<std::string> installation_id();
// The path of this program.
std::string own_program();

}  // namespace shohin::machine
