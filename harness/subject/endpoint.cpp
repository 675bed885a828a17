#include "harness/subject/endpoint.h"

#include <thread>

#include "harness/common/http.h"
#include "harness/record/conditions.h"
#include "harness/subject/checkpoint_facts.h"
#include "platform/strings.h"
#include "text/text_stream.h"

namespace shohin {
namespace {

// Returns the API's base URL. The user may give the host, the base or the whole route.
std::string base_of(std::string url) {
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  if (url.find_first_of("@?#") != std::string::npos)
    fail("--url may hold no user, password or query; a key goes in the variable that --api-key-env names");
  url.resize(url.find_last_not_of('/') + 1);
  constexpr std::string_view kRoute = "/chat/completions";
  if (url.ends_with(kRoute)) return url.substr(0, url.size() - kRoute.size());
  return url.find('/', url.find("://") + 3) == std::string::npos ? url + "/v1" : url;
}

}  // namespace

Endpoint::Endpoint(const std::string& url, const std::string& key)
    : base_(base_of(url)), headers_{"Content-Type: application/json", "Expect:"} {
  if (key.find_first_of("\r\n") != std::string::npos) fail("the API key holds a line break");
  if (!key.empty()) headers_.push_back("Authorization: Bearer " + key);
}

Endpoint::Endpoint(const EndpointOptions& options, Progress& progress)
    : Endpoint(options.url,
               options.key.empty() ? std::string(trim(environment(options.key_variable.c_str()))) : options.key) {
  silence_seconds_ = options.silence_seconds;
  if (!options.extra_body.empty()) extra_ = try_parse_json(options.extra_body).value_or(Json());
  if (!extra_.is_object()) fail("--extra-body is not a JSON object");
  const Document models = fetch(base_ + "/models", "");
  if (!models.failure.empty()) fail("{} does not answer: {}", base_, models.failure);
  if (models.status == 401 || models.status == 403)
    fail("{} needs a valid API key; put it in ${}", base_, options.key_variable);
  if (models.status == 503) fail("{} is not ready: it is loading or shutting down", base_);
  const Json& listed = member(models.json, "data");
  model_ =
      options.model.empty() && listed.is_array() && !listed.empty() ? text_member(listed.front(), "id") : options.model;
  if (model_.empty()) fail("{}/models lists no model; name one with -m", base_);

  describe_server(listed, fetch_properties(progress));
  results::Conditions given = options.same_machine ? machine_conditions() : results::Conditions();
  if (!options.checkpoint.empty()) given.merge(checkpoint_facts(options.checkpoint, progress));
  if (const std::string served = results::known(conditions, "model.sha256");
      !options.checkpoint.empty() && !served.empty() && served != given.at("model.sha256")) {
    fail("{} serves a file with the SHA-256 {}, which is not that of --checkpoint {}", base_, served,
         options.checkpoint);
  }
  if (!options.runtime.empty()) given["runtime.name"] = options.runtime;
  if (!options.extra_body.empty()) given["server.extra_body"] = to_text(extra_);
  given.merge(conditions);
  conditions = std::move(given);
  conditions.insert({{"server.url", base_},
                     {"server.model", model_},
                     {"model.name", model_},
                     {"client.commit", std::string(commit())}});
  for (const char* name :
       {"runtime.name", "model.sha256", "machine.id", "machine.name", "machine.cpu", "gpu.name", "power.mode"}) {
    conditions.emplace(name, results::kUnknown);
  }
}

// Only Shohin and llama-server have /props. A Shohin server that has just started is still hashing its file, which
// would disturb a measurement.
Json Endpoint::fetch_properties(Progress& progress) const {
  if (!base_.ends_with("/v1")) return {};
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    Json props = fetch(base_.substr(0, base_.size() - 2) + "props", "").json;
    if (text_member(member(props, "identity"), "verdict") != "pending" ||
        watch.seconds() > static_cast<double>(silence_seconds_))
      return props;
    progress.tick(fmt::format("waiting for {} to hash its model", base_));
  }
}

void Endpoint::describe_server(const Json& models, const Json& props) {
  for (const auto& item : member(props, "conditions").items()) {
    if (item.value().is_string()) conditions[excerpt(item.key(), 100)] = excerpt(item.value().get<std::string>(), 1000);
  }
  const std::string owner = models.is_array() && !models.empty() ? text_member(models.front(), "owned_by") : "";
  if (owner == "shohin" || owner == "llamacpp" || owner == "vllm")
    conditions["runtime.name"] = owner == "llamacpp" ? "llama.cpp" : owner;
  if (const std::string source = text_member(props, "chat_template"); !source.empty())
    conditions["server.template_has_tools"] = source.find("tool") != std::string::npos ? "true" : "false";
  if (props.contains("build_info")) conditions["runtime.version"] = text_member(props, "build_info");
  if (props.contains("model_path"))
    conditions["model.name"] = std::filesystem::path(text_member(props, "model_path")).filename();
  if (const Json& context = member(member(props, "default_generation_settings"), "n_ctx"); context.is_number()) {
    conditions.emplace("engine.context", to_text(context));
  }
}

std::string Endpoint::completed(Json body) const {
  body["model"] = model_;
  body.merge_patch(extra_);
  return to_text(body);
}

Endpoint::Document Endpoint::fetch(const std::string& url, const std::string& body) const {
  constexpr size_t kQuestionSeconds = 30;
  std::string text;
  const auto receive = [&](long, Bytes piece) {
    if (text.append(as_text(piece)).size() > AnswerReader::kMaxBytes)
      fail("{} sent more than the limit of {} bytes", url, AnswerReader::kMaxBytes);
  };
  const HttpReply reply =
      perform({url, headers_, receive, body, true, body.empty() ? kQuestionSeconds : silence_seconds_});
  return {reply.status, reply.failure, try_parse_json(text).value_or(Json())};
}

bool Endpoint::ready() const {
  const auto status = [this](const std::string& path) { return fetch(base_ + path, "").status; };
  const long listing = status("/models");
  return listing != 0 && listing != 503 && status("/health") != 503;
}

Json Endpoint::post(const std::string& path, Json body) const {
  const Document reply = fetch(base_ + path, completed(std::move(body)));
  if (reply.status == 200 && reply.json.is_object()) return reply.json;
  fail("{}{} failed: {}", base_, path,
       reply.failure.empty() ? fmt::format("HTTP {}: {}", reply.status, excerpt(to_text(reply.json), 300))
                             : reply.failure);
}

Answer Endpoint::chat(Json body, const std::function<bool()>& give_up) const {
  return generate(std::move(body), true, give_up);
}

Answer Endpoint::complete(Json body, const std::function<bool()>& give_up) const {
  return generate(std::move(body), false, give_up);
}

Answer Endpoint::generate(Json body, bool is_chat, const std::function<bool()>& give_up) const {
  AnswerReader reader(member(body, "stream") == true, is_chat);
  const std::string text = completed(std::move(body));
  const Stopwatch watch;
  const auto receive = [&](long, Bytes piece) { reader.feed(as_text(piece), watch.seconds()); };
  const HttpReply reply = perform({base_ + (is_chat ? "/chat/completions" : "/completions"), headers_, receive, text,
                                   true, silence_seconds_, give_up});
  Answer answer = std::move(reader).finish(reply.status, watch.seconds());
  if (!reply.failure.empty()) answer.error = reply.failure;
  answer.out_of_time = !reply.failure.empty() && give_up && give_up();
  return answer;
}

}  // namespace shohin
