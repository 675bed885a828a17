// A side that is a running server of OpenAI's API, of any engine.
#include "harness/gate/side.h"
#include "harness/load/requests.h"

namespace shohin::gate {
namespace {

class ServerSide final : public Side {
 public:
  ServerSide(const EndpointOptions& options, const Workload& workload, Progress& progress)
      : workload_(workload), endpoint_(std::make_shared<Endpoint>(options, progress)) {}

  const results::Conditions& identity() const override { return endpoint_->conditions; }
  std::vector<results::Check> parity() override { return {}; }
  std::shared_ptr<const Endpoint> serve() override { return endpoint_; }

  std::vector<std::string> metrics() const override {
    if (workload_.output_tokens > 1) return {"ttft", "tpot"};
    return {"ttft"};
  }

  Measurement measure() override {
    // A request has to generate a token for its prefill to be timed.
    if (!maker_) maker_.emplace(*endpoint_, workload_.prompt_tokens, std::max<size_t>(workload_.output_tokens, 1));
    const Answer answer = endpoint_->chat(maker_->fresh(), {});
    const std::string& url = identity().at("server.url");
    if (!answer.error.empty() || answer.chunk_times.empty())
      throw SideFailed(
          fmt::format("a request to {} failed: {}", url, answer.error.empty() ? "it has no text" : answer.error));
    if (maker_->was_cut(answer) || maker_->was_cached(answer))
      fail("{} cut a prompt short or had it cached, so its time says nothing", url);
    Measurement measurement{.seconds = {{"ttft", answer.chunk_times.front()}},
                            .output_tokens = answer.output_tokens.value_or(0),
                            .conditions = identity()};
    // A quick reply may arrive in one piece, and a ratio needs a time above zero.
    if (const auto each = load::time_per_output_token(answer)) measurement.seconds["tpot"] = std::max(*each, 1e-6);
    return measurement;
  }

 private:
  const Workload& workload_;
  std::shared_ptr<Endpoint> endpoint_;
  std::optional<load::RequestMaker> maker_;
};

}  // namespace

bool is_url(std::string_view name) { return name.starts_with("http://") || name.starts_with("https://"); }

std::unique_ptr<Side> open_server(const EndpointOptions& options, const Workload& workload, Progress& progress) {
  return std::make_unique<ServerSide>(options, workload, progress);
}

}  // namespace shohin::gate
