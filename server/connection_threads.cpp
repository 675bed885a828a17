#include "server/connection_threads.h"

#include <system_error>

namespace shohin::server {

bool ConnectionThreads::add(std::function<void()> connection) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= idle_threads_ + max_waiting_) return false;
  if (waiting_.size() >= idle_threads_ && threads_.size() < max_threads_) {
    try {
      threads_.emplace_back([this] { work(); });
      ++idle_threads_;
    } catch (const std::system_error&) {
      if (threads_.empty()) return false;
    }
  }
  waiting_.push_back(std::move(connection));
  wake_.notify_one();
  return true;
}

void ConnectionThreads::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void ConnectionThreads::work() {
  for (std::unique_lock lock(mutex_);; ++idle_threads_) {
    wake_.wait(lock, [this] { return finishing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::function<void()> connection = std::move(waiting_.front());
    waiting_.pop_front();
    --idle_threads_;
    lock.unlock();
    connection();
    lock.lock();
  }
}

}  // namespace shohin::server
