#include "server/server.h"

#include "platform/stop_signals.h"
#include "server/log.h"

namespace shohin::server {
namespace {

// Connections in addition to those of running and queued requests: for /health, for rejecting requests, and for
// clients that keep idle connections open.
constexpr size_t kSpareConnections = 64;
// At shutdown, how long the handlers get to send their final errors.
constexpr double kLastWordsSeconds = 2;

void wait_until(const std::function<bool()>& happened) {
  while (!happened()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace

Server::Server(const ServerOptions& options, size_t max_slots)
    : options_(options),
      routes_(Access(options.api_keys, options.cors_origins), options.with_page, options.heartbeat_seconds) {
  listen(max_slots + options.scheduler.queue + kSpareConnections);
  if (!http_->loopback_only() && !routes_.access().has_keys()) {
    log::warning(fmt::format("{} is open to other machines and has no API key; set one with --api-key", url()));
  }
}

void Server::listen(size_t connections) {
  const Stopwatch waiting;
  for (bool first = true; !http_; first = false) {
    try {
      http_.emplace(options_.http, connections, [this](const HttpRequest& request) { return routes_.handle(request); });
    } catch (const AddressNotUp& error) {
      if (waiting.seconds() >= static_cast<double>(options_.bind_seconds))
        fail("{} after {} s; check --host, or raise --bind-timeout", error.what(), options_.bind_seconds);
      if (first) log::warning(fmt::format("{} yet; trying for up to {} s", error.what(), options_.bind_seconds));
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
}

Server::Service::Service(Server& server, const ServedModel& model, Engine& engine)
    : server_(server), engine_loop_(engine, server.options_.scheduler), loaded_{model, engine, engine_loop_} {
  server.routes_.open(loaded_);
}

Server::Service::~Service() {
  engine_loop_.stop();
  const Stopwatch stopped;
  wait_until([&] { return server_.http_->requests_in_progress() == 0 || stopped.seconds() > kLastWordsSeconds; });
  server_.http_.reset();
}

void Server::run(const ServedModel& model, Engine& engine, const std::function<void()>& on_ready) {
  const StopSignals signals;
  const Service service(*this, model, engine);
  const EngineLoop& engine_loop = service.engine_loop();
  log::info(fmt::format("serving {} at {}", model.name, url()));
  on_ready();

  wait_until([&] { return signals.count() > 0 || engine_loop.failure(); });
  routes_.drain();
  log::info(fmt::format("draining for up to {} s", options_.drain_seconds));
  const Stopwatch draining;
  wait_until([&] {
    return http_->requests_in_progress() == 0 || signals.count() > 1 || engine_loop.failure() ||
           draining.seconds() >= static_cast<double>(options_.drain_seconds);
  });
  if (const std::exception_ptr failure = engine_loop.failure()) std::rethrow_exception(failure);
}

}  // namespace shohin::server
