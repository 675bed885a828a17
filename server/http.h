#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shohin/error.h"

// HTTP and TLS, by cpp-httplib, with limits on size and time.
namespace shohin::server {

struct HttpRequest {
  std::string method;
  std::string path;
  std::function<std::string(const std::string& name)> header;
  // Reads the body, none of which is buffered before this call. It throws an ApiError if the body is refused.
  std::function<std::string()> read_body;
  // This may be called until the response is complete.
  std::function<bool()> client_gone;
};

struct HttpResponse {
  // Sends bytes at once, and says whether the client is still there.
  using Send = std::function<bool(std::string_view)>;

  int status = 200;
  std::string content_type;
  std::string body;
  std::multimap<std::string, std::string> headers;
  std::function<void(const Send&)> stream;  // If set, this sends the response instead of `body`.
};

// No interface has the address, or the name does not resolve. A VPN that is still starting looks like this.
class AddressNotUp : public Error {
 public:
  using Error::Error;
};

struct HttpOptions {
  std::string host = "127.0.0.1";
  size_t port = 8080;  // 0 picks any free port.
  std::string certificate_file;
  std::string key_file;
  size_t body_bytes = size_t{16} << 20;
  // The time allowed for a whole request to arrive, and for a client to read what is sent to it.
  size_t timeout_seconds = 30;
};

// Listens from its construction to its destruction, and has a thread for each connection.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  HttpServer(const HttpOptions& options, size_t connections, Handler handler);
  ~HttpServer();

  std::string url() const;
  bool loopback_only() const;
  size_t requests_in_progress() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace shohin::server
