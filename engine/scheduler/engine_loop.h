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
  size_t queue = 128;  // The number of requests that may wait for a slot.
  double prefill_seconds = 0.1;
};

// Runs a Scheduler on its own thread, and accepts requests from any thread.
class EngineLoop {
 public:
  // Nothing else may use the engine while this object exists.
  EngineLoop(Engine& engine, const SchedulerOptions& options);
  ~EngineLoop() { stop(); }

  // Accepts all the requests if the queue has room for at least one, and otherwise throws QueueFull.
  void submit(std::span<const std::shared_ptr<Request>> requests);
  Scheduler::Load load() const;
  // The error that ended the loop, such as a lost device, or null. Every remaining request failed with it.
  std::exception_ptr failure() const;
  // Waits for the current step, and fails the remaining requests.
  void stop();

 private:
  void run();
  bool take_new_requests();
  void end_requests();

  const size_t max_requests_;
  Engine& engine_;
  bool prepares_ = true;  // Whether the engine may still have warm-up work to do while idle.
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
