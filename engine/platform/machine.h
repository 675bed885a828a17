#pragma once

#include <cstddef>
#include <optional>
#include <string>

// What the operating system says about this machine. A fact that it does not give is an empty optional.
namespace shohin::machine {

std::optional<std::string> cpu_name();
// The physical performance cores that this process may run on, and no more than its container's quota pays for.
size_t usable_cores();

// Each of these stands for all that the kernel tier of its name needs.
bool has_avx2();
bool has_avx512();
bool has_dotprod();
// A process has to ask the system for AMX. False if there is none, or if the system refuses.
bool enable_amx();

std::optional<size_t> total_memory();
// What can be allocated without swapping; reclaimable cache counts as free. A container's limit holds.
std::optional<size_t> available_memory();
// This process's largest resident set, since it started or since the last reset that the system honoured.
size_t peak_resident_memory();
void reset_peak_resident_memory();

std::optional<std::string> cpu_governor();
std::optional<double> load_average();
std::string operating_system();
std::string host_name();
// Set when the system was installed.
std::optional<std::string> installation_id();
// The path of this program.
std::string own_program();

}  // namespace shohin::machine
