#include "platform/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "platform/bytes.h"
#include "platform/fail.h"
#include "platform/stopwatch.h"

namespace shohin {
namespace {

// Workers spin this long before they sleep. It is longer than the GPU's work between two CPU sublayers, so that hybrid
// decoding does not have to wake them each time.
constexpr double kSpinSeconds = 1e-3;

// Spins for a few microseconds, and then yields the core. Returns true as soon as `ready` does.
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

ThreadPool::ThreadPool(size_t threads) : shares_(std::max<size_t>(threads, 1)) {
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
  if (loop.count > UINT32_MAX) fail("a parallel loop has {} tasks, more than the limit of {}", loop.count, UINT32_MAX);
  loop_ = loop;
  unfinished_ = loop.count;
  const auto first_of = [&](size_t worker) { return static_cast<uint32_t>(ceil_div(loop.count * worker, size())); };
  for (size_t worker = 0; worker < size(); ++worker) {
    shares_[worker].unclaimed.store({first_of(worker), first_of(worker + 1)}, std::memory_order_release);
  }
  ++calls_;
  if (sleepers_ > 0) {
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }
  take_tasks(0);
  while (!spin_briefly([this] { return unfinished_ == 0; })) {
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

bool ThreadPool::take_task(size_t owner, size_t worker) {
  std::atomic<Indices>& unclaimed = shares_[owner].unclaimed;
  const bool own = owner == worker;
  Indices left = unclaimed;
  do {
    if (left.first == left.end) return false;
  } while (!unclaimed.compare_exchange_weak(left, {left.first + (own ? 1 : 0), left.end - (own ? 0 : 1)}));
  // The loop cannot end while this task is unfinished, so loop_ is safe to read.
  try {
    loop_.invoke(loop_.context, own ? left.first : left.end - 1, worker);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::current_exception();
  }
  return true;
}

void ThreadPool::take_tasks(size_t worker) {
  for (size_t step = 0; step < size(); ++step) {
    size_t done = 0;
    while (take_task((worker + step) % size(), worker)) ++done;
    if (done > 0 && unfinished_.fetch_sub(done) == done) return;
  }
}

void ThreadPool::work(size_t worker) {
  size_t answered = 0;
  const auto called = [&] { return calls_ != answered || stopping_; };
  while (!stopping_) {
    answered = calls_;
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
