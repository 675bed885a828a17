#include "server/routes.h"

#include "server/log.h"
#include "server/protocol/descriptions.h"

namespace shohin {
// Returns a file of server/web, which is linked into the program.
Bytes web_file(std::string_view name);
}  // namespace shohin

namespace shohin::server {
namespace {

HttpResponse page_response(std::string_view file, const char* type) {
  return {200,
          type,
          std::string(as_text(web_file(file))),
          {{"Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"},
           {"Cache-Control", "no-cache"}}};
}

// As in llama-server, /v1 may be left out or added.
std::string_view without_version(std::string_view path) { return path.starts_with("/v1/") ? path.substr(3) : path; }

Json parse_body(const HttpRequest& request) {
  const std::string body = request.read_body();
  try {
    return parse_json(body);
  } catch (const Error& error) {
    throw ApiError(400, fmt::format("the body: {}", error.what()), "invalid_json");
  }
}

}  // namespace

// A POST route has either `parse` or `answer`. A route of the chat page has `file`.
struct Routes::Route {
  std::string_view path;
  ParsedRequest (*parse)(const ServedModel&, const Fields&) = nullptr;
  Json (*answer)(const ServedModel&, const Fields&) = nullptr;
  std::string_view file;
  const char* file_type = nullptr;

  bool takes_post() const { return parse != nullptr || answer != nullptr; }
};

const Routes::Route* Routes::find_route(std::string_view path) {
  static constexpr std::array<Route, 13> kRoutes = {
      {{.path = "/v1/chat/completions", .parse = parse_chat_completion},
       {.path = "/v1/completions", .parse = parse_completion},
       {.path = "/v1/responses", .parse = parse_response},
       {.path = "/tokenize", .answer = tokenize},
       {.path = "/detokenize", .answer = detokenize},
       {.path = "/apply-template", .answer = apply_template},
       {.path = "/v1/models"},
       {.path = "/health"},
       {.path = "/metrics"},
       {.path = "/props"},
       {.path = "/", .file = "index.html", .file_type = "text/html; charset=utf-8"},
       {.path = "/chat.js", .file = "chat.js", .file_type = "text/javascript; charset=utf-8"},
       {.path = "/chat.css", .file = "chat.css", .file_type = "text/css"}}};
  path = without_version(path);
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path.starts_with("/models/")) path = "/models";
  const auto* found = std::ranges::find(kRoutes, path, [](const Route& route) { return without_version(route.path); });
  return found != kRoutes.end() ? found : nullptr;
}

HttpResponse Routes::handle(const HttpRequest& request) {
  const Route* route = find_route(request.path);
  HttpResponse response;
  try {
    if (route == nullptr || (!route->file.empty() && !with_page_)) {
      throw ApiError(404, fmt::format("there is no route {}", request.path.substr(0, 200)), "unknown_url");
    }
    response = dispatch(*route, request);
  } catch (const std::exception&) {
    const ApiError error = ApiError::from(std::current_exception(), 400);
    const std::string_view name = route != nullptr ? route->path : "unknown";
    const std::string id = new_id("req_");
    // The message may quote the request, so it goes to the client alone.
    log::info(fmt::format("id={} route={} status={} code={}", id, name, error.status(),
                          error.code().empty() ? "-" : error.code()));
    metrics_.count_request(name, error.status());
    response = error_response(error);
    response.headers.emplace("X-Request-Id", id);
    if (error.status() == 405) response.headers.emplace("Allow", route->takes_post() ? "POST" : "GET");
  }
  access_.add_cors_headers(request, response);
  response.headers.emplace("X-Content-Type-Options", "nosniff");
  return response;
}

const Routes::Loaded& Routes::require_loaded() const {
  const Loaded* loaded = loaded_;
  if (loaded == nullptr) throw ApiError(503, "the model is loading", "loading");
  return *loaded;
}

HttpResponse Routes::dispatch(const Route& route, const HttpRequest& request) {
  if (request.method == "OPTIONS") return {204, "text/plain"};
  if (route.takes_post() ? request.method != "POST" : request.method != "GET" && request.method != "HEAD") {
    throw ApiError(405, fmt::format("{} takes {}", route.path, route.takes_post() ? "POST" : "GET"),
                   "method_not_allowed");
  }
  if (!route.file.empty()) return page_response(route.file, route.file_type);
  if (route.path == "/health") return health();
  access_.require_key(request);
  const Loaded& loaded = require_loaded();
  if (route.takes_post()) return post(route, request, loaded);
  if (route.path == "/props") return json_response(describe_properties(loaded.model, loaded.engine));
  if (route.path == "/v1/models") return models(request, loaded);
  return {200, "text/plain; version=0.0.4",
          metrics_.text(loaded.engine_loop.load(), loaded.engine.plan().cache_config.pages)};
}

HttpResponse Routes::post(const Route& route, const HttpRequest& request, const Loaded& loaded) {
  if (draining_) throw EngineLoopStopped();
  const Stopwatch since_arrival;
  const Json body = parse_body(request);
  const Fields fields(body);
  if (route.answer != nullptr) return json_response(route.answer(loaded.model, fields));
  const RequestHandler::Context context{loaded.engine_loop, loaded.model.input_processor.tokenizer(), metrics_,
                                        heartbeat_seconds_};
  return std::make_shared<RequestHandler>(context, route.path, route.parse(loaded.model, fields), request.client_gone,
                                          since_arrival)
      ->respond();
}

HttpResponse Routes::health() const {
  const auto unhealthy = [](const char* status, const ApiError& error) {
    Json body = error.body();
    body["status"] = status;
    return json_response(body, 503);
  };
  if (loaded_ == nullptr) return unhealthy("loading", {503, "the model is loading", "loading"});
  if (draining_) return unhealthy("draining", {503, EngineLoopStopped().what(), "shutting_down"});
  if (metrics_.failing()) return unhealthy("failing", {503, NonFiniteLogits().what(), kNonFiniteCode});
  try {
    require_loaded().engine.model().file().require_unchanged();
  } catch (const FileChanged&) {
    // The message leaves out the path, because this route needs no API key.
    return unhealthy("failing", {503, "the model's file has changed; start the server again", "model_changed"});
  }
  Json body = {{"status", "ok"}};
  if (const auto& identity = require_loaded().model.identity; identity && identity().verdict == "fail")
    body["warning"] = "the model's file does not have the hash that is listed for its name; see /props";
  if (metrics_.non_finite() > 0) body[kNonFiniteCode] = metrics_.non_finite();
  return json_response(body);
}

HttpResponse Routes::models(const HttpRequest& request, const Loaded& loaded) const {
  const Json list = list_models(loaded.model, loaded.engine, started_);
  constexpr std::string_view kOne = "/models/";
  const std::string_view path = without_version(request.path);
  if (path.size() <= kOne.size()) return json_response(list);
  const std::string id(path.substr(kOne.size()));
  for (const Json& entry : list["data"]) {
    if (entry["id"] == id) return json_response(entry);
  }
  throw ApiError(404, fmt::format("there is no model {}", id.substr(0, 200)), "model_not_found", "model");
}

}  // namespace shohin::server
