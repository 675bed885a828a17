#pragma once

#include "server/http.h"
#include "server/metrics.h"
#include "server/protocol/order.h"

namespace shohin::server {

HttpResponse json_response(const Json& body, int status = 200);
HttpResponse error_response(const ApiError& error);

// Carries one order from the scheduler to its client. When it goes, it cancels what is left and logs the request.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  struct Surroundings {
    EngineLoop& scheduler;
    const Tokenizer& tokenizer;
    Metrics& metrics;
    double heartbeat_seconds;
  };

  Exchange(const Surroundings& surroundings, std::string_view route, Order order, std::function<bool()> client_gone,
           const Stopwatch& since_arrival);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  // Waits for the whole reply, unless it is streamed.
  HttpResponse respond();

 private:
  static constexpr int kClientLeft = 499;

  bool over() const { return failure_ || client_left_ || completion_.done(); }
  // Waits a moment for updates, and adds their events to unsent_.
  void collect();
  void record(const Update& update);
  void stream(const HttpResponse::Send& send);

  Surroundings surroundings_;
  std::string_view route_;
  Order order_;
  std::function<bool()> client_gone_;
  Completion completion_;
  Totals totals_;
  std::string unsent_;
  std::optional<ApiError> failure_;
  bool client_left_ = false;
  Stopwatch since_look_;  // At the connection.
};

}  // namespace shohin::server
