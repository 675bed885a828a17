#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace shohin {

// Persistent worker threads for short parallel loops. Between loops they spin briefly and then sleep. Only one thread
// at a time may call for_each, and that thread takes part as worker 0.
//
// Each worker starts with an equal range of the indices and runs them in order, so that one task's prefetches benefit
// the next. A worker that has finished its range steals from the ends of the others' ranges.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return shares_.size(); }
  size_t loop_count() const { return loops_; }

  // Calls task(index, worker) for each index below `count`. If tasks throw, the first exception is rethrown at the end.
  template <class Task>
  void for_each(size_t count, const Task& task) {
    const auto invoke = [](const void* context, size_t index, size_t worker) {
      (*static_cast<const Task*>(context))(index, worker);
    };
    run({count, &task, invoke});
  }

 private:
  struct Loop {
    size_t count = 0;
    const void* context = nullptr;
    void (*invoke)(const void* context, size_t index, size_t worker) = nullptr;
  };

  struct alignas(8) Indices {
    uint32_t first;
    uint32_t end;
  };
  struct alignas(128) Share {
    std::atomic<Indices> unclaimed;
  };

  void run(const Loop& loop);
  bool take_task(size_t owner, size_t worker);
  void take_tasks(size_t worker);
  void work(size_t worker);
  void stop();

  Loop loop_;
  std::vector<Share> shares_;
  alignas(128) size_t loops_ = 0;
  alignas(128) std::atomic<size_t> calls_{0};
  // A loop ends when its tasks are done, without waiting for every worker to check in. So an idle worker that the
  // system has descheduled delays nobody.
  alignas(128) std::atomic<size_t> unfinished_{0};
  alignas(128) std::atomic<size_t> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr error_;
  std::vector<std::thread> workers_;
};

}  // namespace shohin
