#include "server/exchange.h"

#include "server/log.h"

namespace shohin::server {
namespace {

constexpr double kLookSeconds = 0.02;
// A stream's headers wait this long for a first token, so that an early failure still gets a status of its own.
constexpr double kHeaderSeconds = 0.5;

}  // namespace

HttpResponse json_response(const Json& body, int status) { return {status, "application/json", to_text(body)}; }

HttpResponse error_response(const ApiError& error) {
  HttpResponse response = json_response(error.body(), error.status());
  if (error.status() == 429 || error.status() == 503) response.headers.emplace("Retry-After", "1");
  if (error.status() == 401) response.headers.emplace("WWW-Authenticate", "Bearer");
  return response;
}

Exchange::Exchange(const Surroundings& surroundings, std::string_view route, Order order,
                   std::function<bool()> client_gone, const Stopwatch& since_arrival)
    : surroundings_(surroundings),
      route_(route),
      order_(std::move(order)),
      client_gone_(std::move(client_gone)),
      completion_(surroundings.scheduler, surroundings.tokenizer, order_.turns, order_.choices_a_turn, since_arrival),
      totals_(order_.turns.size() * order_.choices_a_turn) {
  for (size_t choice = 0; choice < totals_.size(); ++choice) {
    totals_[choice].choice = choice;
    totals_[choice].tally.prompt = order_.turns[choice / order_.choices_a_turn]->prompt.tokens.size();
  }
}

Exchange::~Exchange() {
  const int status = failure_ ? failure_->status() : client_left_ || !completion_.done() ? kClientLeft : 200;
  const std::string_view finish = failure_ ? "error" : status == 200 ? name_of(totals_.front().finish) : "cancelled";
  const Tally sum = add_up(totals_, order_.choices_a_turn);
  const auto milliseconds = [](double seconds) { return seconds > 0 ? fmt::format("{:.1f}", 1e3 * seconds) : "-"; };
  std::string line = fmt::format(
      "id={} route={} status={} prompt_tokens={} cached_tokens={} completion_tokens={} queue_ms={} ttft_ms={} "
      "tokens_per_s={:.1f} finish={}",
      order_.id, route_, status, sum.prompt, sum.cached, sum.generated, milliseconds(sum.begun),
      milliseconds(sum.first_token), totals_.front().tally.decode_rate(), finish);
  for (const std::string& warning : order_.warnings) line += fmt::format(" warning=\"{}\"", warning);
  if (failure_) line += fmt::format(" error={}", to_text(failure_->what()));
  failure_ || !order_.warnings.empty() ? log::warning(line) : log::info(line);
  surroundings_.metrics.count_request(route_, status);
}

void Exchange::record(const Update& update) {
  Update& total = totals_[update.choice];
  surroundings_.metrics.observe(total.tally, update);
  total.tally = update.tally;
  total.finish = update.finish;
  if (update.failure) {
    failure_ = ApiError::from(update.failure, 500);
    if (failure_->code() == kNonFiniteCode) surroundings_.metrics.count_non_finite();
  } else if (order_.stream) {
    unsent_ += order_.writer->events(update);
  } else {
    total.delta += update.delta;
    total.prompt_scores.insert(total.prompt_scores.end(), update.prompt_scores.begin(), update.prompt_scores.end());
  }
}

void Exchange::collect() {
  for (const Update& update : completion_.wait(kLookSeconds)) {
    if (!failure_) record(update);
  }
  if (since_look_.seconds() < kLookSeconds) return;
  client_left_ = client_gone_();
  since_look_ = {};
}

HttpResponse Exchange::respond() {
  HttpResponse response;
  if (order_.stream) unsent_ = order_.writer->opening();
  const size_t opening = unsent_.size();
  const double patience = std::min(kHeaderSeconds, surroundings_.heartbeat_seconds);
  for (const Stopwatch waited;
       !over() && (!order_.stream || (unsent_.size() == opening && waited.seconds() < patience));) {
    collect();
  }
  if (failure_ && unsent_.size() == opening) {
    response = error_response(*failure_);
  } else if (client_left_) {
    response.status = kClientLeft;
  } else if (order_.stream) {
    response.content_type = "text/event-stream";
    response.headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
    response.stream = [self = shared_from_this()](const HttpResponse::Send& send) { self->stream(send); };
  } else {
    response = json_response(order_.writer->whole(totals_));
  }
  response.headers.emplace("X-Request-Id", order_.id);
  for (const std::string& warning : order_.warnings)
    response.headers.emplace("Warning", fmt::format("299 shohin \"{}\"", warning));
  return response;
}

void Exchange::stream(const HttpResponse::Send& send) {
  if (unsent_.empty()) unsent_ = order_.writer->heartbeat();
  try {
    for (Stopwatch silence; !over(); collect()) {
      if (unsent_.empty() && silence.seconds() >= surroundings_.heartbeat_seconds) unsent_ = order_.writer->heartbeat();
      if (unsent_.empty()) continue;
      silence = {};
      client_left_ = !send(std::exchange(unsent_, {}));
      if (client_left_) return;
    }
    if (!failure_ && !client_left_) unsent_ += order_.writer->closing(totals_);
  } catch (const std::exception&) {
    failure_ = ApiError::from(std::current_exception(), 500);
  }
  if (failure_) unsent_ += order_.writer->failure(*failure_);
  if (!client_left_) send(unsent_);
}

}  // namespace shohin::server
