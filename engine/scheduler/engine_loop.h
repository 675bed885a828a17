#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "scheduler/scheduler.h"

namespace shohin {

class QueueFull : public Error {
 public:
  using Error::Error;
};

class EngineLoopStopped : public Error {
 public:
  EngineLoopStopped() : Error("the server is shutting down") {}
};

struct SchedulerOptions {
  size_t queue = 128;  // Jobs that may wait for a slot.
  double prefill_seconds = 0.1;
};

// Runs a Scheduler on a thread of its own, for jobs from any thread.
class EngineLoop {
 public:
  // Nothing else may use the engine while the scheduler lives.
  EngineLoop(Engine& engine, const SchedulerOptions& options);
  ~EngineLoop() { stop(); }

  // Takes all of them, if there is room for one.
  void submit(std::span<const std::shared_ptr<Request>> requests);
  Scheduler::Load load() const;
  // What ended the scheduler, such as a lost device. Every job then failed with it.
  std::exception_ptr failure() const;
  // Fails the jobs that are left, after the current step.
  void stop();

 private:
  void run();
  bool take_new_requests();
  void end_requests();

  const size_t max_requests_;
  Engine& engine_;
  bool prepares_ = true;  // The engine may have a use for idle time.
  Scheduler scheduler_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::shared_ptr<Request>> new_requests_;
  size_t num_requests_ = 0;
  Scheduler::Load load_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace shohin
