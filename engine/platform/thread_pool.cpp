#include "platform/thread_pool.h"

#include <system_error>
#include <utility>

#include "platform/fail.h"
#include "platform/stopwatch.h"

namespace shohin {
namespace {

// Longer than a GPU's turn between two CPU blocks, so that hybrid decoding does not pay for waking workers.
constexpr double kSpinSeconds = 1e-3;

// Spins for some microseconds, then offers the core to other threads. True as soon as `ready` is.
template <class Predicate>
bool spin_briefly(const Predicate& ready) {
  for (int i = 0; i < 256; ++i) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads) {
  try {
    for (size_t worker = 1; worker < threads; ++worker) workers_.emplace_back([this, worker] { work(worker); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Loop& loop) {
  ++loops_;
  if (loop.count == 1) return loop.invoke(loop.context, 0, 0);
  loop_ = loop;
  unfinished_ = loop.count;
  unclaimed_ = loop.count;
  if (sleepers_ > 0) {
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }
  take_tasks(0);
  while (!spin_briefly([this] { return unfinished_ == 0; })) {
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::take_tasks(size_t worker) {
  for (size_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    // Holding a task keeps loop_ from being replaced.
    try {
      loop_.invoke(loop_.context, loop_.count - left, worker);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::work(size_t worker) {
  const auto called = [this] { return unclaimed_ > 0 || stopping_; };
  while (!stopping_) {
    take_tasks(worker);
    for (const Stopwatch idle; !spin_briefly(called);) {
      if (idle.seconds() < kSpinSeconds) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, called);
      --sleepers_;
      break;
    }
  }
}

}  // namespace shohin
