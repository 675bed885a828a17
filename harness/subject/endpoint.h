#pragma once

#include "harness/subject/subject.h"

namespace shohin {

// A client for any OpenAI-compatible server.
class Endpoint final : public Subject {
 public:
  // Asks the server what it is, and fails if it does not answer.
  Endpoint(const EndpointOptions& options, Progress& progress);
  // Makes no request to the server.
  Endpoint(const std::string& url, const std::string& key);

  Answer chat(Json body, const std::function<bool()>& give_up) const override;
  // Like chat(), but for /v1/completions.
  Answer complete(Json body, const std::function<bool()>& give_up) const;
  // Posts to `path`, which is relative to /v1. Fails unless the reply is JSON with status 200.
  Json post(const std::string& path, Json body) const;
  // Whether anything is listening there and has finished loading.
  bool ready() const;

 private:
  struct Document {
    long status = 0;
    std::string failure;
    Json json;
  };

  Document fetch(const std::string& url, const std::string& body) const;
  std::string completed(Json body) const;
  Answer generate(Json body, bool is_chat, const std::function<bool()>& give_up) const;
  Json fetch_properties(Progress& progress) const;
  void describe_server(const Json& models, const Json& props);

  std::string base_;  // Ends with /v1, unless the user gave another path.
  std::vector<std::string> headers_;
  std::string model_;
  Json extra_ = Json::object();
  size_t silence_seconds_ = 600;
};

}  // namespace shohin
