#pragma once

#include "harness/subject/subject.h"

namespace shohin {

// Any server of OpenAI's API.
class Endpoint final : public Subject {
 public:
  // Asks the server what it is, and fails if it does not answer.
  Endpoint(const EndpointOptions& options, Progress& progress);
  // Asks nothing.
  Endpoint(const std::string& url, const std::string& key);

  Answer chat(Json body, const std::function<bool()>& give_up) const override;
  // The same for a text completion.
  Answer complete(Json body, const std::function<bool()>& give_up) const;
  // The path follows /v1. Anything but JSON with a 200 is an error.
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
