#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace shohin::server {

// Runs each connection on a thread. Threads start only when they are needed, because each reserves megabytes of
// address space for its stack. If the system refuses one, the connection waits for a thread that already exists.
class ConnectionThreads {
 public:
  ConnectionThreads(size_t max_threads, size_t max_waiting) : max_threads_(max_threads), max_waiting_(max_waiting) {}
  ConnectionThreads(const ConnectionThreads&) = delete;
  ConnectionThreads& operator=(const ConnectionThreads&) = delete;
  ~ConnectionThreads() { finish(); }

  // False if there is no room for the connection. Only one thread may call these two.
  bool add(std::function<void()> connection);
  // Returns when all connections have been served.
  void finish();

 private:
  void work();

  size_t max_threads_;
  size_t max_waiting_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> waiting_;
  size_t idle_threads_ = 0;
  bool finishing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace shohin::server
