#include "platform/fault_guard.h"

#include <sys/mman.h>

#include <csignal>
#include <mutex>

namespace shohin {
namespace {

SignalList<FaultGuard::Range> guarded_ranges;
struct sigaction earlier_bus_action;

bool turn_to_zeros(const void* address) {
  for (auto* range = guarded_ranges.first(); range != nullptr; range = range->next) {
    auto* start = const_cast<uint8_t*>(range->start.load());
    const size_t size = range->size;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    if (start == nullptr || offset >= size || start != range->start) continue;
    range->faulted = true;
    return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

// When this handler returns, the read that faulted is repeated.
void on_bus_error(int signal, siginfo_t* facts, void* /*context*/) {
  const bool was_sent = facts->si_code == SI_USER;
  if (!was_sent && turn_to_zeros(facts->si_addr)) return;
  sigaction(signal, &earlier_bus_action, nullptr);
  if (was_sent) raise(signal);
}

}  // namespace

FaultGuard::FaultGuard(Bytes mapping) : range_(guarded_ranges.take()) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &earlier_bus_action);
  });
  range_.faulted = false;
  range_.size = mapping.size();
  range_.start = mapping.data();
}

FaultGuard::~FaultGuard() {
  range_.start = nullptr;
  range_.taken = false;
}

}  // namespace shohin
