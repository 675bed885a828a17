#pragma once

#include <future>

#include "harness/sensors/sensors.h"

namespace shohin {

// Watches power and throttling from its construction to stop().
class Meter {
 public:
  struct Reading {
    std::optional<double> watts;  // The mean power.
    bool throttled = false;
  };

  explicit Meter(const Sensors& sensors)
      : sensors_(sensors), events_(sensors.throttle_events()), throttled_(sensors.throttling()) {
    if (!sensors.watts()) return;
    mean_watts_ = std::async(std::launch::async, [this, stopped = stop_.get_future()] {
      double sum = 0;
      double count = 0;
      for (bool last = false; !last; ++count) {
        last = stopped.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready;
        sum += sensors_.watts().value_or(count > 0 ? sum / count : 0);
      }
      return sum / count;
    });
  }

  Reading stop() {
    stop_.set_value();
    return {mean_watts_.valid() ? std::optional(mean_watts_.get()) : std::nullopt,
            throttled_ || sensors_.throttling() || sensors_.throttle_events() > events_};
  }

 private:
  const Sensors& sensors_;
  double events_;
  bool throttled_;
  std::future<double> mean_watts_;
  std::promise<void> stop_;  // Destroyed first, which also ends the thread.
};

}  // namespace shohin
