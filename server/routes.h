#pragma once

#include "server/access.h"
#include "server/request_handler.h"

namespace shohin::server {

// Routes a request, checks its API key, and turns every failure into a response. Several threads may use it at once.
class Routes {
 public:
  struct Loaded {
    const ServedModel& model;
    const Engine& engine;
    EngineLoop& engine_loop;
  };

  Routes(Access access, bool with_page, double heartbeat_seconds)
      : access_(std::move(access)), with_page_(with_page), heartbeat_seconds_(heartbeat_seconds) {}

  const Access& access() const { return access_; }
  // The API answers 503 before open() and after drain(). `loaded` must outlive every request.
  void open(const Loaded& loaded) { loaded_ = &loaded; }
  void drain() { draining_ = true; }

  HttpResponse handle(const HttpRequest& request);

 private:
  struct Route;

  static const Route* find_route(std::string_view path);
  HttpResponse dispatch(const Route& route, const HttpRequest& request);
  HttpResponse post(const Route& route, const HttpRequest& request, const Loaded& loaded);
  HttpResponse health() const;
  HttpResponse models(const HttpRequest& request, const Loaded& loaded) const;
  const Loaded& require_loaded() const;

  Access access_;
  bool with_page_;
  double heartbeat_seconds_;
  int64_t started_ = std::time(nullptr);
  std::atomic<const Loaded*> loaded_ = nullptr;
  std::atomic<bool> draining_ = false;
  Metrics metrics_;
};

}  // namespace shohin::server
