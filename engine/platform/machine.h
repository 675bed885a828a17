#pragma once

#include <cstddef>
#include <optional>
#include <string>

// What the operating system says about this machine. A fact that it does not give is an empty optional.
namespace shohin::machine {

std::optional<std::string> cpu_name();
// The physical cores that this process may run on.
size_t usable_cores();
bool has_avx2();

std::optional<size_t> total_memory();
// What can be allocated without swapping; reclaimable cache counts as free.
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
