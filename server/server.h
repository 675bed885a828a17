#pragma once

#include "server/routes.h"

namespace shohin::server {

struct ServerOptions {
  HttpOptions http;
  std::vector<std::string> api_keys;
  std::vector<std::string> cors_origins;
  bool with_page = true;
  double heartbeat_seconds = 5;
  size_t bind_seconds = 120;
  size_t drain_seconds = 30;
  SchedulerOptions scheduler;
};

// Listens from the start, so that a port in use shows before a model is loaded and /health can say "loading".
class Server {
 public:
  // Opens the API for as long as it lives, and closes the server for good when it goes.
  class Service {
   public:
    Service(Server& server, const ServedModel& model, Engine& engine);
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    ~Service();

    const EngineLoop& engine_loop() const { return engine_loop_; }

   private:
    Server& server_;
    EngineLoop engine_loop_;
    Routes::Loaded loaded_;
  };

  Server(const ServerOptions& options, size_t max_slots);

  std::string url() const { return http_->url(); }

  // Serves until SIGTERM or SIGINT, and then lets the replies that it has accepted finish; a second signal cuts them
  // short. It throws if the engine is lost. Either way the server is closed afterwards.
  void run(const ServedModel& model, Engine& engine, const std::function<void()>& on_ready);

 private:
  void listen(size_t connections);

  ServerOptions options_;
  Routes routes_;
  std::optional<HttpServer> http_;
};

}  // namespace shohin::server
