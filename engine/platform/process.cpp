#include "platform/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "platform/fail.h"
#include "platform/stopwatch.h"
#include "platform/strings.h"

extern char** environ;

namespace shohin {
namespace {

constexpr double kSecondsToEnd = 35;  // A server may take 30 seconds to finish its requests.

std::string last_bytes(std::FILE* file, off_t max_bytes) {
  const off_t size = std::max<off_t>(0, lseek(fileno(file), 0, SEEK_END));
  std::string text(static_cast<size_t>(std::min(size, max_bytes)), '\0');
  const ssize_t got = pread(fileno(file), text.data(), text.size(), size - std::min(size, max_bytes));
  return text.substr(0, static_cast<size_t>(std::max<ssize_t>(got, 0)));
}

}  // namespace

Process::Process(const std::vector<std::string>& command, bool own_group) : own_group_(own_group) {
  if (!out_ || !errors_) fail("cannot make a temporary file: {}", std::strerror(errno));
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = const_cast<char*>(command[i].c_str());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, fileno(out_.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors_.get()), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (own_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&id_, command.at(0).c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}: {}", command[0], std::strerror(error));
  leftover_.emplace(Leftover::Child{own_group ? -id_ : id_});
}

std::optional<Process::Ending> Process::wait(double seconds) {
  for (const Stopwatch watch; !ending_;) {
    int status = 0;
    const pid_t ended = waitpid(id_, &status, WNOHANG);
    if (ended > 0 || (ended < 0 && errno != EINTR)) {
      ending_ = ended < 0             ? Ending{.wait_error = errno}
                : WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)}
                                      : Ending{WEXITSTATUS(status)};
      leftover_.reset();
    } else if (watch.seconds() >= seconds) {
      break;
    } else {
      // Poll less and less often, so as not to take CPU time from a child that is being timed.
      std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(watch.seconds() / 10, 0.001, 0.05)));
    }
  }
  return ending_;
}

void Process::stop() {
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (wait(0)) return;
    kill(own_group_ ? -id_ : id_, signal);
    wait(kSecondsToEnd);
  }
}

std::string Process::output() const { return last_bytes(out_.get(), off_t{256} << 20); }

std::string Process::last_message() const {
  const std::string errors = last_bytes(errors_.get(), 1000);
  const std::vector<std::string_view> lines = split(errors, "\n");
  return lines.empty() ? "" : std::string(lines.back());
}

std::string Process::describe_ending() const {
  const std::string message = last_message();
  const std::string how =
      !ending_                   ? "it did not end in time"
      : ending_->wait_error != 0 ? fmt::format("how it ended is not known ({})", std::strerror(ending_->wait_error))
      : ending_->code            ? fmt::format("it exited with {}", *ending_->code)
                                 : fmt::format("it was killed by signal {}{}", ending_->signal,
                                               ending_->signal == SIGKILL ? ", perhaps because memory ran out" : "");
  return message.empty() ? how : fmt::format("{} after \"{}\"", how, message);
}

}  // namespace shohin
