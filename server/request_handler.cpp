#include "server/request_handler.h"

#include "server/log.h"

namespace shohin::server {
namespace {

// How often to check whether the client has disconnected.
constexpr double kLookSeconds = 0.02;
// A stream's headers are held back this long for the first token, so that an early failure can still set the HTTP
// status.
constexpr double kHeaderSeconds = 0.5;

}  // namespace

HttpResponse json_response(const Json& body, int status) { return {status, "application/json", to_text(body)}; }

HttpResponse error_response(const ApiError& error) {
  HttpResponse response = json_response(error.body(), error.status());
  if (error.status() == 429 || error.status() == 503) response.headers.emplace("Retry-After", "1");
  if (error.status() == 401) response.headers.emplace("WWW-Authenticate", "Bearer");
  return response;
}

RequestHandler::RequestHandler(const Context& context, std::string_view route, ParsedRequest parsed,
                               std::function<bool()> client_gone, const Stopwatch& since_arrival)
    : context_(context),
      route_(route),
      parsed_(std::move(parsed)),
      client_gone_(std::move(client_gone)),
      result_stream_(context.engine_loop, context.tokenizer, parsed_.tokenized_requests, parsed_.choices_per_prompt,
                     since_arrival),
      totals_(parsed_.tokenized_requests.size() * parsed_.choices_per_prompt) {
  for (size_t choice = 0; choice < totals_.size(); ++choice) {
    totals_[choice].choice = choice;
    totals_[choice].stats.prompt =
        parsed_.tokenized_requests[choice / parsed_.choices_per_prompt]->prompt.tokens.size();
  }
}

RequestHandler::~RequestHandler() {
  const int status = failure_ ? failure_->status() : client_left_ || !result_stream_.done() ? kClientLeft : 200;
  const std::string_view finish = failure_ ? "error" : status == 200 ? name_of(totals_.front().finish) : "cancelled";
  const RequestStats sum = add_up(totals_, parsed_.choices_per_prompt);
  const auto milliseconds = [](double seconds) { return seconds > 0 ? fmt::format("{:.1f}", 1e3 * seconds) : "-"; };
  std::string line = fmt::format(
      "id={} route={} status={} prompt_tokens={} cached_tokens={} completion_tokens={} queue_ms={} ttft_ms={} "
      "tokens_per_s={:.1f} finish={}",
      parsed_.id, route_, status, sum.prompt, sum.cached, sum.generated, milliseconds(sum.begun),
      milliseconds(sum.first_token), totals_.front().stats.decode_rate(), finish);
  for (const std::string& warning : parsed_.warnings) line += fmt::format(" warning=\"{}\"", warning);
  if (failure_) line += fmt::format(" error={}", to_text(failure_->what()));
  failure_ || !parsed_.warnings.empty() ? log::warning(line) : log::info(line);
  context_.metrics.count_request(route_, status);
}

void RequestHandler::record(const Update& update) {
  Update& total = totals_[update.choice];
  context_.metrics.observe(total.stats, update);
  total.stats = update.stats;
  total.finish = update.finish;
  if (update.failure) {
    failure_ = ApiError::from(update.failure, 500);
    if (failure_->code() == kNonFiniteCode) context_.metrics.count_non_finite();
  } else if (parsed_.stream) {
    unsent_ += parsed_.writer->events(update);
  } else {
    total.delta += update.delta;
    total.prompt_scores.insert(total.prompt_scores.end(), update.prompt_scores.begin(), update.prompt_scores.end());
  }
}

void RequestHandler::collect() {
  for (const Update& update : result_stream_.wait(kLookSeconds)) {
    if (!failure_) record(update);
  }
  if (since_look_.seconds() < kLookSeconds) return;
  client_left_ = client_gone_();
  since_look_ = {};
}

HttpResponse RequestHandler::respond() {
  HttpResponse response;
  if (parsed_.stream) unsent_ = parsed_.writer->opening();
  const size_t opening = unsent_.size();
  const double patience = std::min(kHeaderSeconds, context_.heartbeat_seconds);
  for (const Stopwatch waited;
       !over() && (!parsed_.stream || (unsent_.size() == opening && waited.seconds() < patience));) {
    collect();
  }
  if (failure_ && unsent_.size() == opening) {
    response = error_response(*failure_);
  } else if (client_left_) {
    response.status = kClientLeft;
  } else if (parsed_.stream) {
    response.content_type = "text/event-stream";
    response.headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
    response.stream = [self = shared_from_this()](const HttpResponse::Send& send) { self->stream(send); };
  } else {
    response = json_response(parsed_.writer->whole(totals_));
  }
  response.headers.emplace("X-Request-Id", parsed_.id);
  for (const std::string& warning : parsed_.warnings)
    response.headers.emplace("Warning", fmt::format("299 shohin \"{}\"", warning));
  return response;
}

void RequestHandler::stream(const HttpResponse::Send& send) {
  if (unsent_.empty()) unsent_ = parsed_.writer->heartbeat();
  try {
    for (Stopwatch silence; !over(); collect()) {
      if (unsent_.empty() && silence.seconds() >= context_.heartbeat_seconds) unsent_ = parsed_.writer->heartbeat();
      if (unsent_.empty()) continue;
      silence = {};
      client_left_ = !send(std::exchange(unsent_, {}));
      if (client_left_) return;
    }
    if (!failure_ && !client_left_) unsent_ += parsed_.writer->closing(totals_);
  } catch (const std::exception&) {
    failure_ = ApiError::from(std::current_exception(), 500);
  }
  if (failure_) unsent_ += parsed_.writer->failure(*failure_);
  if (!client_left_) send(unsent_);
}

}  // namespace shohin::server
