#include "server/http.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
// Only its client would read the keychain, which takes further frameworks.
#define CPPHTTPLIB_DISABLE_MACOSX_AUTOMATIC_ROOT_CERTIFICATES
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>

#include "platform/fail.h"
#include "platform/stopwatch.h"
#include "server/connection_threads.h"
#include "server/protocol/api_error.h"

namespace shohin::server {
namespace {

namespace detail = httplib::detail;
namespace tls = httplib::tls;

constexpr size_t kWaitingConnections = 512;

// The library's own pool starts all of its threads at once, and aborts if the system refuses one.
class ConnectionQueue final : public httplib::TaskQueue {
 public:
  explicit ConnectionQueue(size_t max_threads) : threads_(max_threads, kWaitingConnections) {}

  bool enqueue(std::function<void()> connection) override { return threads_.add(std::move(connection)); }
  void shutdown() override { threads_.finish(); }

 private:
  ConnectionThreads threads_;
};

// The library times each read, so a client that sends a byte now and then would keep its thread for ever.
class DeadlineStream final : public httplib::Stream {
 public:
  DeadlineStream(httplib::Stream& inner, double seconds, const std::atomic<bool>& stopping)
      : inner_(inner), seconds_(seconds), stopping_(stopping) {}

  ssize_t read(char* to, size_t size) override { return wait_readable() ? inner_.read(to, size) : -1; }
  bool wait_readable() const override {
    while (!stopping_ && !late()) {
      if (inner_.is_readable() || detail::select_read(socket(), 0, 100'000) != 0) return true;
    }
    return false;
  }
  bool late() const { return watch_.seconds() > seconds_; }
  void discard(size_t bytes) {
    std::array<char, 16384> buffer{};
    for (ssize_t got = 0; bytes > 0 && (got = read(buffer.data(), std::min(bytes, buffer.size()))) > 0;) {
      bytes -= static_cast<size_t>(got);
    }
  }

  bool is_readable() const override { return inner_.is_readable(); }
  bool wait_writable() const override { return inner_.wait_writable(); }
  // Under TLS the library notices only an orderly shutdown, so the socket is checked too.
  bool is_peer_alive() const override { return detail::is_socket_alive(socket()) && inner_.is_peer_alive(); }
  ssize_t write(const char* from, size_t size) override { return inner_.write(from, size); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override { inner_.get_remote_ip_and_port(ip, port); }
  void get_local_ip_and_port(std::string& ip, int& port) const override { inner_.get_local_ip_and_port(ip, port); }
  socket_t socket() const override { return inner_.socket(); }
  time_t duration() const override { return inner_.duration(); }

 private:
  httplib::Stream& inner_;
  double seconds_;
  const std::atomic<bool>& stopping_;
  Stopwatch watch_;
};

// The request that this thread is serving. The library has no way to hand it to a handler.
struct RequestContext {
  DeadlineStream* stream = nullptr;
  std::string path;
  bool chunked = false;
  bool refused = false;
  size_t length = 0;
};
thread_local RequestContext current_request;

// Rewrites a request before cpp-httplib routes it, so that every path reaches one handler and the library never parses
// a body, serves a range or upgrades the connection. Its reader of chunked bodies is not safe before 0.43.4.
void restrict_request(httplib::Request& request) {
  current_request.path = std::exchange(request.path, "/");
  current_request.chunked = request.headers.erase("Transfer-Encoding") > 0;
  if (current_request.chunked) request.headers.erase("Content-Length");
  if (!current_request.chunked && !request.has_header("Content-Length")) request.set_header("Content-Length", "0");
  current_request.length = request.get_header_value_u64("Content-Length");
  request.headers.erase("Content-Type");
  request.headers.erase("Upgrade");
  request.ranges.clear();
}

void fill(httplib::Response& response, HttpResponse given) {
  response.status = given.status;
  for (const auto& [name, value] : given.headers) response.set_header(name, value);
  if (!given.stream) return response.set_content(std::move(given.body), given.content_type);
  response.set_chunked_content_provider(
      given.content_type, [stream = std::move(given.stream)](size_t, httplib::DataSink& sink) {
        // An empty chunk would end the body.
        stream([&](std::string_view bytes) { return bytes.empty() || sink.write(bytes.data(), bytes.size()); });
        sink.done();
        return true;
      });
}

}  // namespace

class HttpServer::Listener final : public httplib::Server {
 public:
  Listener(HttpOptions given, size_t connections, HttpServer::Handler handler)
      : options(std::move(given)), handler_(std::move(handler)) {
    if (!options.certificate_file.empty()) load_certificate();
    new_task_queue = [connections] { return new ConnectionQueue(connections); };
    set_tcp_nodelay(true);
    // The library's default would let a second server share the port.
    set_socket_options([](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_read_timeout(timeout());
    set_write_timeout(timeout());
    set_payload_max_length(options.body_bytes);
    set_handlers();
    bind();
    thread_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();
  }

  ~Listener() override {
    stopping_ = true;
    stop();
    thread_.join();
  }

  bool secure() const { return tls_ != nullptr; }
  std::string address() const {
    std::string ip;
    int port = 0;
    detail::get_local_ip_and_port(svr_sock_, ip, port);
    return ip;
  }

  HttpOptions options;
  std::atomic<size_t> in_progress = 0;

 private:
  time_t timeout() const { return static_cast<time_t>(options.timeout_seconds); }

  void load_certificate() {
    tls_.reset(tls::create_server_context());
    if (tls_ &&
        tls::set_server_cert_file(tls_.get(), options.certificate_file.c_str(), options.key_file.c_str(), nullptr))
      return;
    fail("cannot use the certificate {} with the key {}: {}", options.certificate_file, options.key_file,
         tls::error_string(tls::get_error()));
  }

  void bind() {
    errno = 0;
    int port = static_cast<int>(options.port);
    if (port == 0) port = bind_to_any_port(options.host);
    if (options.port == 0 ? port < 0 : !bind_to_port(options.host, port)) {
      const int cause = errno;
      const std::string start = fmt::format("cannot listen on {} port {}", options.host, options.port);
      if (cause == EADDRINUSE) fail("{}: {}; stop what has it, or choose another --port", start, std::strerror(cause));
      if (cause == EACCES) fail("{}: {}; choose a --port above 1023", start, std::strerror(cause));
      throw AddressNotUp(start + ": this machine has no such address");
    }
    options.port = static_cast<size_t>(port);
  }

  void set_handlers() {
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      respond(request, response, [] { return std::string(); });
      return HandlerResponse::Handled;
    });
    Post("/",
         [this](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& reader) {
           respond(request, response, [&] { return read_body(request, reader); });
         });
    set_error_handler([](const httplib::Request&, httplib::Response& response) {
      current_request.refused = true;
      if (!response.body.empty()) return;
      const ApiError error(response.status, "the HTTP request is malformed, too large or too slow");
      response.set_content(to_text(error.body()), "application/json");
    });
  }

  std::string read_body(const httplib::Request& request, const httplib::ContentReader& reader) const {
    if (current_request.chunked) throw ApiError(411, "a body needs a Content-Length; chunked bodies are not accepted");
    if (current_request.length > options.body_bytes) {
      throw ApiError(413,
                     fmt::format("the body has {} bytes; the limit is {}", current_request.length, options.body_bytes));
    }
    if (request.get_header_value("Content-Encoding", "identity") != "identity") {
      throw ApiError(415, "a compressed body is not accepted");
    }
    std::string body;
    if (reader([&](const char* bytes, size_t count) { return body.append(bytes, count), true; })) return body;
    if (current_request.stream->late())
      throw ApiError(408, fmt::format("the request did not arrive within {} s", timeout()));
    throw ApiError(400, "the body does not match its Content-Length");
  }

  void respond(const httplib::Request& request, httplib::Response& response, std::function<std::string()> body) const {
    fill(response, handler_({request.method, current_request.path,
                             [&](const std::string& name) { return request.get_header_value(name); }, std::move(body),
                             [] { return !current_request.stream->is_peer_alive(); }}));
  }

  bool serve_request(httplib::Stream& inner, bool is_last, bool& closed) {
    DeadlineStream stream(inner, static_cast<double>(timeout()), stopping_);
    current_request = {&stream};
    ++in_progress;
    const detail::scope_exit leave([this] { --in_progress; });
    const bool served = process_request(stream, "", 0, "", 0, is_last, closed, restrict_request);
    // Many clients read no reply before they have sent everything, and would see a reset in place of the refusal.
    if (current_request.length > options.body_bytes) stream.discard(current_request.length);
    closed |= current_request.refused || current_request.length > options.body_bytes;
    return served;
  }

  bool process_and_close_socket(socket_t socket) override {
    const detail::scope_exit close([socket] {
      detail::shutdown_socket(socket);
      detail::close_socket(socket);
    });
    const auto serve = std::bind_front(&Listener::serve_request, this);
    if (!secure()) {
      return detail::process_server_socket(svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_, timeout(),
                                           0, timeout(), 0, serve);
    }
    const std::unique_ptr<void, decltype(&tls::free_session)> session(tls::create_session(tls_.get(), socket),
                                                                      tls::free_session);
    if (!session || !tls::accept_nonblocking(session.get(), socket, timeout(), 0, nullptr)) return false;
    const bool served = detail::process_server_socket_ssl(svr_sock_, session.get(), socket, keep_alive_max_count_,
                                                          keep_alive_timeout_sec_, timeout(), 0, timeout(), 0, serve);
    tls::shutdown(session.get(), served);
    return served;
  }

  HttpServer::Handler handler_;
  std::unique_ptr<void, decltype(&tls::free_context)> tls_{nullptr, tls::free_context};
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

HttpServer::HttpServer(const HttpOptions& options, size_t connections, Handler handler)
    : listener_(std::make_unique<Listener>(options, connections, std::move(handler))) {}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const std::string& host = listener_->options.host;
  return fmt::format("{}://{}:{}", listener_->secure() ? "https" : "http",
                     host.find(':') != std::string::npos ? "[" + host + "]" : host, listener_->options.port);
}

bool HttpServer::loopback_only() const {
  const std::string address = listener_->address();
  return address.starts_with("127.") || address == "::1";
}

size_t HttpServer::requests_in_progress() const { return listener_->in_progress; }

}  // namespace shohin::server
