#include "scheduler/engine_loop.h"

namespace shohin {

EngineLoop::EngineLoop(Engine& engine, const SchedulerOptions& options)
    : max_requests_(engine.plan().cache_config.slots + options.queue),
      engine_(engine),
      scheduler_(engine, options.prefill_seconds),
      load_(scheduler_.load()),
      thread_([this] { run(); }) {}

void EngineLoop::submit(std::span<const std::shared_ptr<Request>> requests) {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (num_requests_ >= max_requests_)
    throw QueueFull(fmt::format("the queue is full: {} requests are running or waiting", num_requests_));
  new_requests_.insert(new_requests_.end(), requests.begin(), requests.end());
  num_requests_ += requests.size();
  wake_.notify_one();
}

Scheduler::Load EngineLoop::load() const {
  const std::scoped_lock lock(mutex_);
  Scheduler::Load load = load_;
  load.waiting = num_requests_ - load.running;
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

// Waits until there is work, and returns false if the loop should end.
bool EngineLoop::take_new_requests() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return failure_ || num_requests_ > 0 || prepares_; });
  for (std::shared_ptr<Request>& request : std::exchange(new_requests_, {})) scheduler_.add(std::move(request));
  return !failure_;
}

// A request leaves the count before its client is told that it has ended, so that the client's next request finds room.
void EngineLoop::end_requests() {
  const std::vector<Scheduler::Ended> ended = scheduler_.take_ended();
  {
    const std::scoped_lock lock(mutex_);
    num_requests_ -= ended.size();
    load_ = scheduler_.load();
  }
  for (const auto& [request, failure] : ended) request->end(failure);
}

void EngineLoop::run() {
  while (take_new_requests()) {
    try {
      if (scheduler_.idle()) {
        prepares_ = engine_.prepare_more();
      } else {
        scheduler_.step();
      }
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
    end_requests();
  }
  scheduler_.fail_all(failure());
  end_requests();
}

}  // namespace shohin
