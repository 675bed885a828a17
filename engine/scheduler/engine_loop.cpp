#include "scheduler/engine_loop.h"

namespace shohin {

EngineLoop::EngineLoop(Engine& engine, const SchedulerOptions& options)
    : most_jobs_(engine.plan().capacity.slots + options.queue),
      engine_(engine),
      batcher_(engine, options.prefill_seconds),
      load_(batcher_.load()),
      thread_([this] { run(); }) {}

void EngineLoop::submit(std::span<const std::shared_ptr<Job>> jobs) {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (jobs_ >= most_jobs_) throw QueueFull(fmt::format("the queue is full: {} replies are running or waiting", jobs_));
  new_jobs_.insert(new_jobs_.end(), jobs.begin(), jobs.end());
  jobs_ += jobs.size();
  wake_.notify_one();
}

Batcher::Load EngineLoop::load() const {
  const std::scoped_lock lock(mutex_);
  Batcher::Load load = load_;
  load.waiting = jobs_ - load.running;
  return load;
}

std::exception_ptr EngineLoop::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void EngineLoop::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::make_exception_ptr(EngineLoopStopped());
    wake_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

// Waits for work, and says whether to go on.
bool EngineLoop::take_new_jobs() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return failure_ || jobs_ > 0 || prepares_; });
  for (std::shared_ptr<Job>& job : std::exchange(new_jobs_, {})) batcher_.add(std::move(job));
  return !failure_;
}

// A job's place is free before its client hears of the end, so that the client's next request finds it.
void EngineLoop::end_jobs() {
  const std::vector<Batcher::Ended> ended = batcher_.take_ended();
  {
    const std::scoped_lock lock(mutex_);
    jobs_ -= ended.size();
    load_ = batcher_.load();
  }
  for (const auto& [job, failure] : ended) job->end(failure);
}

void EngineLoop::run() {
  while (take_new_jobs()) {
    try {
      if (batcher_.idle()) {
        prepares_ = engine_.prepare_more();
      } else {
        batcher_.step();
      }
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
    end_jobs();
  }
  batcher_.fail_all(failure());
  end_jobs();
}

}  // namespace shohin
