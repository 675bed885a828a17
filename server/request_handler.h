#pragma once

#include "server/http.h"
#include "server/metrics.h"
#include "server/protocol/parsed_request.h"

namespace shohin::server {

HttpResponse json_response(const Json& body, int status = 200);
HttpResponse error_response(const ApiError& error);

// Submits one parsed request to the engine loop and sends its reply to the client. Destroying the handler cancels any
// unfinished choices and logs the request.
class RequestHandler : public std::enable_shared_from_this<RequestHandler> {
 public:
  struct Context {
    EngineLoop& engine_loop;
    const Tokenizer& tokenizer;
    Metrics& metrics;
    double heartbeat_seconds;
  };

  RequestHandler(const Context& context, std::string_view route, ParsedRequest parsed,
                 std::function<bool()> client_gone, const Stopwatch& since_arrival);
  RequestHandler(const RequestHandler&) = delete;
  RequestHandler& operator=(const RequestHandler&) = delete;
  ~RequestHandler();

  // Waits for the whole reply. For a stream, it waits briefly for the first token, and returns a streaming response.
  HttpResponse respond();

 private:
  static constexpr int kClientLeft = 499;

  bool over() const { return failure_ || client_left_ || result_stream_.done(); }
  // Waits briefly for updates, and appends their server-sent events to unsent_.
  void collect();
  void record(const Update& update);
  void stream(const HttpResponse::Send& send);

  Context context_;
  std::string_view route_;
  ParsedRequest parsed_;
  std::function<bool()> client_gone_;
  ResultStream result_stream_;
  Totals totals_;
  std::string unsent_;
  std::optional<ApiError> failure_;
  bool client_left_ = false;
  Stopwatch since_look_;  // The time since the last check for a disconnected client.
};

}  // namespace shohin::server
