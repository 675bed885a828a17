#include "conversation/result_stream.h"

namespace shohin {

struct ResultStream::UpdateQueue {
  std::atomic<bool> cancelled = false;
  std::mutex mutex;
  std::condition_variable filled;
  std::vector<Update> updates;
};

// The scheduler's side of one choice. It runs on the engine thread and posts updates to the client's thread.
class ResultStream::StreamedRequest final : public Request {
 public:
  StreamedRequest(const Tokenizer& tokenizer, std::shared_ptr<const TokenizedRequest> tokenized,
                  size_t choice_of_prompt, size_t choice, std::shared_ptr<UpdateQueue> queue, const Stopwatch& clock)
      : output_processor_(tokenizer, std::move(tokenized), choice_of_prompt),
        choice_(choice),
        queue_(std::move(queue)),
        clock_(clock),
        stats_{.prompt = output_processor_.tokenized().prompt.tokens.size()} {}

  const Prompt& prompt() const override { return output_processor_.tokenized().prompt; }
  bool cancelled() const override { return queue_->cancelled; }

  void begin(size_t cached) override {
    stats_.begun = clock_.seconds();
    prefilled(stats_.cached = cached);
  }

  void prefilled(size_t length) override {
    stats_.prefilled = length;
    stats_.latest = clock_.seconds();
    post({Update::Kind::kPrefill});
  }

  void score(size_t position, const LogitsOutput& logits_output) override {
    prompt_scores_.resize(position - 1);
    const Candidate actual{prompt().tokens[position], logits_output.target_logit};
    prompt_scores_.push_back(score_token(actual, logits_output, *prompt().scored_top));
  }

  LogitsRequest logits_request() override { return output_processor_.logits_request(); }

  std::vector<Token> take(const LogitsOutput& logits_output) override {
    if (stats_.generated == 0) {
      prefilled(stats_.prompt);
      stats_.first_token = stats_.latest;
    } else {
      stats_.latest = clock_.seconds();
    }
    std::vector<Token> next = output_processor_.take(logits_output);
    stats_.generated = output_processor_.tokens();
    stats_.reasoning = output_processor_.reasoning_tokens();
    if (!next.empty()) post_tokens();
    return next;
  }

  void drafted(size_t num_draft, size_t accepted) override {
    stats_.drafted += num_draft;
    stats_.accepted += accepted;
  }

  void end(const std::exception_ptr& failure) override {
    if (failure) return post({.kind = Update::Kind::kFailure, .failure = failure});
    post_tokens();
  }

 private:
  void post_tokens() {
    post({.kind = Update::Kind::kTokens,
          .delta = output_processor_.drain(),
          .prompt_scores = std::exchange(prompt_scores_, {}),
          .finish = output_processor_.finish()});
  }

  void post(Update update) {
    update.choice = choice_;
    update.stats = stats_;
    {
      const std::scoped_lock lock(queue_->mutex);
      queue_->updates.push_back(std::move(update));
    }
    queue_->filled.notify_one();
  }

  OutputProcessor output_processor_;
  size_t choice_;
  std::shared_ptr<UpdateQueue> queue_;
  Stopwatch clock_;
  RequestStats stats_;
  std::vector<ScoredToken> prompt_scores_;
};

ResultStream::ResultStream(EngineLoop& engine_loop, const Tokenizer& tokenizer,
                           std::span<const std::shared_ptr<const TokenizedRequest>> tokenized_requests,
                           size_t choices_per_prompt, const Stopwatch& since_arrival)
    : queue_(std::make_shared<UpdateQueue>()), unfinished_(tokenized_requests.size() * choices_per_prompt) {
  std::vector<std::shared_ptr<Request>> requests;
  requests.reserve(unfinished_);
  for (size_t choice = 0; choice < unfinished_; ++choice) {
    requests.push_back(std::make_shared<StreamedRequest>(tokenizer, tokenized_requests[choice / choices_per_prompt],
                                                         choice % choices_per_prompt, choice, queue_, since_arrival));
  }
  engine_loop.submit(requests);
}

ResultStream::~ResultStream() { queue_->cancelled = true; }

std::vector<Update> ResultStream::wait(double seconds) {
  std::unique_lock lock(queue_->mutex);
  queue_->filled.wait_for(lock, std::chrono::duration<double>(seconds), [this] { return !queue_->updates.empty(); });
  for (const Update& update : queue_->updates)
    unfinished_ -= update.failure || update.finish != Finish::kNotYet ? 1U : 0U;
  return std::exchange(queue_->updates, {});
}

}  // namespace shohin
