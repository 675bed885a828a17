#include "platform/leftover.h"

#include <unistd.h>

#include <csignal>

namespace shohin {
namespace {

SignalList<Leftover::Name> leftovers;

// Files are removed on the way down the list and folders on the way back, so each folder is empty by its turn.
void remove_from(SignalList<Leftover::Name>::Entry* name) {
  if (name == nullptr) return;
  const bool armed = name->armed.exchange(false);
  if (armed && name->child.id != 0) kill(name->child.id, SIGTERM);
  const bool remains = armed && name->child.id == 0 && unlink(name->path.c_str()) != 0;
  remove_from(name->next);
  if (remains) rmdir(name->path.c_str());
}

void remove_leftovers_and_end(int signal) {
  remove_from(leftovers.first());
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

Leftover::Leftover(const std::filesystem::path& path, Child child) : name_(leftovers.take()) {
  name_.path = path;
  name_.child = child;
  name_.armed = true;
  for (const int signal : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_leftovers_and_end;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }
}

Leftover::~Leftover() {
  if (name_.armed.exchange(false)) name_.taken = false;
}

}  // namespace shohin
