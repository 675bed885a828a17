#include "conversation/completion.h"

namespace shohin {

struct Completion::Mailbox {
  std::atomic<bool> cancelled = false;
  std::mutex mutex;
  std::condition_variable filled;
  std::vector<Update> updates;
};

class Completion::ReplyJob final : public Job {
 public:
  ReplyJob(const Tokenizer& tokenizer, std::shared_ptr<const Turn> turn, size_t of_turn, size_t choice,
           std::shared_ptr<Mailbox> mailbox, const Stopwatch& clock)
      : reply_(tokenizer, std::move(turn), of_turn),
        choice_(choice),
        mailbox_(std::move(mailbox)),
        clock_(clock),
        tally_{.prompt = reply_.turn().prompt.tokens.size()} {}

  const Prompt& prompt() const override { return reply_.turn().prompt; }
  bool cancelled() const override { return mailbox_->cancelled; }

  void begin(size_t cached) override {
    tally_.begun = clock_.seconds();
    prefilled(tally_.cached = cached);
  }

  void prefilled(size_t length) override {
    tally_.prefilled = length;
    tally_.latest = clock_.seconds();
    post({Update::Kind::kPrefill});
  }

  void score(size_t position, const Prediction& prediction) override {
    prompt_scores_.resize(position - 1);
    const Candidate actual{prompt().tokens[position], prediction.target_logit};
    prompt_scores_.push_back(score_token(actual, prediction, *prompt().scored_top));
  }

  Selection selection() override { return reply_.selection(); }

  std::vector<Token> take(const Prediction& prediction) override {
    if (tally_.generated == 0) {
      prefilled(tally_.prompt);
      tally_.first_token = tally_.latest;
    } else {
      tally_.latest = clock_.seconds();
    }
    std::vector<Token> next = reply_.take(prediction);
    tally_.generated = reply_.tokens();
    tally_.reasoning = reply_.reasoning_tokens();
    if (!next.empty()) post_tokens();
    return next;
  }

  void drafted(size_t guesses, size_t accepted) override {
    tally_.drafted += guesses;
    tally_.accepted += accepted;
  }

  void end(const std::exception_ptr& failure) override {
    if (failure) return post({.kind = Update::Kind::kFailure, .failure = failure});
    post_tokens();
  }

 private:
  void post_tokens() {
    post({.kind = Update::Kind::kTokens,
          .delta = reply_.drain(),
          .prompt_scores = std::exchange(prompt_scores_, {}),
          .finish = reply_.finish()});
  }

  void post(Update update) {
    update.choice = choice_;
    update.tally = tally_;
    {
      const std::scoped_lock lock(mailbox_->mutex);
      mailbox_->updates.push_back(std::move(update));
    }
    mailbox_->filled.notify_one();
  }

  Reply reply_;
  size_t choice_;
  std::shared_ptr<Mailbox> mailbox_;
  Stopwatch clock_;
  Tally tally_;
  std::vector<ScoredToken> prompt_scores_;
};

Completion::Completion(EngineLoop& scheduler, const Tokenizer& tokenizer,
                       std::span<const std::shared_ptr<const Turn>> turns, size_t choices_a_turn,
                       const Stopwatch& since_arrival)
    : mailbox_(std::make_shared<Mailbox>()), unfinished_(turns.size() * choices_a_turn) {
  std::vector<std::shared_ptr<Job>> jobs;
  jobs.reserve(unfinished_);
  for (size_t choice = 0; choice < unfinished_; ++choice) {
    jobs.push_back(std::make_shared<ReplyJob>(tokenizer, turns[choice / choices_a_turn], choice % choices_a_turn,
                                              choice, mailbox_, since_arrival));
  }
  scheduler.submit(jobs);
}

Completion::~Completion() { mailbox_->cancelled = true; }

std::vector<Update> Completion::wait(double seconds) {
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->filled.wait_for(lock, std::chrono::duration<double>(seconds),
                            [this] { return !mailbox_->updates.empty(); });
  for (const Update& update : mailbox_->updates)
    unfinished_ -= update.failure || update.finish != Finish::kNotYet ? 1U : 0U;
  return std::exchange(mailbox_->updates, {});
}

}  // namespace shohin
