#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "platform/bytes.h"

namespace shohin {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  // Receives the body of a successful GET, after redirects. Without it the request is a HEAD, which follows none.
  std::function<void(long status, Bytes piece)> receive;
  std::string body;  // If there is one, it is posted, and no redirect is followed.
  bool receives_errors = false;
  size_t stall_seconds = 120;
  std::function<bool()> give_up;  // Polled about once per second. Returning true aborts the transfer.
};

struct HttpReply {
  long status = 0;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string failure;                         // Set if the transfer itself broke.

  std::string header(const std::string& name) const;
};

// An exception from `receive` stops the transfer and is rethrown.
HttpReply perform(const HttpRequest& request);

std::string escape_url_part(std::string_view text);

}  // namespace shohin
