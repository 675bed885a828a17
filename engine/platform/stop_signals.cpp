#include "platform/stop_signals.h"

#include <atomic>
#include <csignal>

namespace shohin {
namespace {

std::atomic<int> received;

void handle_with(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

StopSignals::StopSignals() {
  received = 0;
  handle_with([](int) { ++received; });
}

StopSignals::~StopSignals() { handle_with(SIG_DFL); }

int StopSignals::count() const { return received; }

}  // namespace shohin
