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

// The server starts listening before the model is loaded, so that a port that is in use is reported at once, and so
// that /health can answer "loading".
class Server {
 public:
  // Serves the API while this object exists. Destroying it shuts the server down permanently.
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

  // Serves until SIGTERM or SIGINT, and then lets the accepted requests finish, unless a second signal arrives. Throws
  // if the engine becomes unusable. In both cases the server is shut down afterwards.
  void run(const ServedModel& model, Engine& engine, const std::function<void()>& on_ready);

 private:
  void listen(size_t connections);

  ServerOptions options_;
  Routes routes_;
  std::optional<HttpServer> http_;
};

}  // namespace shohin::server
