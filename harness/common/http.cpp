#include "harness/common/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "platform/fail.h"
#include "platform/files.h"
#include "platform/strings.h"

namespace shohin {
namespace {

constexpr long kConnectSeconds = 30;
constexpr size_t kMaxHeaders = 1000;

struct Transfer {
  const HttpRequest& request;
  CURL* curl;
  HttpReply reply;
  std::exception_ptr error;
};

size_t take_header(char* data, size_t /*one*/, size_t size, void* context) {
  HttpReply& reply = static_cast<Transfer*>(context)->reply;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) reply.headers.clear();
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    reply.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return reply.headers.size() <= kMaxHeaders ? size : 0;
}

size_t take_body(char* data, size_t /*one*/, size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  if (transfer.reply.status / 100 != 2 && !transfer.request.receives_errors) return 0;
  try {
    transfer.request.receive(transfer.reply.status, bytes_of(std::string_view(data, size)));
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return 0;
  }
}

int check_for_abort(void* context, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                    curl_off_t /*unused*/) {
  const HttpRequest& request = static_cast<Transfer*>(context)->request;
  return request.give_up && request.give_up() ? 1 : 0;
}

void set_method(CURL* curl, const HttpRequest& request) {
  if (request.body.empty()) {
    curl_easy_setopt(curl, request.receive ? CURLOPT_FOLLOWLOCATION : CURLOPT_NOBODY, 1L);
    return;
  }
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpReply perform(const HttpRequest& request) {
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://")) {
    fail("{} is not an http or https address", request.url);
  }
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  if (started != CURLE_OK || curl == nullptr) fail("libcurl could not start");
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) headers.reset(curl_slist_append(headers.release(), header.c_str()));

  Transfer transfer{request, curl};
  std::array<char, CURL_ERROR_SIZE> message{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "shohin");
  // libcurl drops Authorization on a redirect to another host.
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  set_method(curl, request);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  // A proxy would connect to its own loopback interface instead of this machine's.
  if (request.url.starts_with("http://127.0.0.1:") || request.url.starts_with("http://localhost:"))
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_for_abort);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_seconds));
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  // The variables that Hugging Face's own client honours behind a proxy.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    if (const std::string path = environment(variable); !path.empty())
      curl_easy_setopt(curl, CURLOPT_CAINFO, path.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.error) std::rethrow_exception(transfer.error);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  if (code != CURLE_OK && transfer.reply.status < 400) {
    transfer.reply.failure = message[0] != '\0' ? message.data() : curl_easy_strerror(code);
  }
  return std::move(transfer.reply);
}

std::string escape_url_part(std::string_view text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace shohin
