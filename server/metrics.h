#pragma once

#include <map>

#include "conversation/result_stream.h"

namespace shohin::server {

// The figures that /metrics and /health report. It is thread-safe.
class Metrics {
 public:
  void count_request(std::string_view route, int status);
  // `before` holds the same reply's statistics from its previous update.
  void observe(const RequestStats& before, const Update& update);
  void count_non_finite();

  size_t non_finite() const;
  // True from a request with non-finite logits until another request succeeds. It also clears after a minute, because a
  // load balancer may send no requests to an unhealthy server.
  bool failing() const;
  // Returns the metrics in Prometheus's text format.
  std::string text(const Scheduler::Load& load, size_t pages) const;

 private:
  class Histogram {
   public:
    void add(double seconds);
    std::string text(std::string_view name, std::string_view help) const;

   private:
    static constexpr std::array kBounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,   0.25, 0.5,
                                           1.0,   2.5,    5.0,   10.0, 25.0,  60.0, 150.0, 600.0};
    std::array<size_t, kBounds.size() + 1> counts_{};
    double sum_ = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, size_t> requests_;
  RequestStats sums_;
  double prefill_seconds_ = 0;
  double decode_seconds_ = 0;
  size_t non_finite_ = 0;
  std::optional<Stopwatch> since_fault_;
  Histogram queue_;
  Histogram first_token_;
  Histogram between_tokens_;
};

}  // namespace shohin::server
