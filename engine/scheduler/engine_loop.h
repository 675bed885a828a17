#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "scheduler/batcher.h"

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

// Runs a Batcher on a thread of its own, for jobs from any thread.
class EngineLoop {
 public:
  // Nothing else may use the engine while the scheduler lives.
  EngineLoop(Engine& engine, const SchedulerOptions& options);
  ~EngineLoop() { stop(); }

  // Takes all of them, if there is room for one.
  void submit(std::span<const std::shared_ptr<Job>> jobs);
  Batcher::Load load() const;
  // What ended the scheduler, such as a lost device. Every job then failed with it.
  std::exception_ptr failure() const;
  // Fails the jobs that are left, after the current step.
  void stop();

 private:
  void run();
  bool take_new_jobs();
  void end_jobs();

  const size_t most_jobs_;
  Engine& engine_;
  bool prepares_ = true;  // The engine may have a use for idle time.
  Batcher batcher_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::shared_ptr<Job>> new_jobs_;
  size_t jobs_ = 0;
  Batcher::Load load_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace shohin
