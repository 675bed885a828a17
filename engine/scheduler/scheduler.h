#pragma once

#include <list>

#include "scheduler/ngram_proposer.h"
#include "scheduler/prefill_pace.h"
#include "scheduler/prefix_cache.h"
#include "scheduler/request.h"

namespace shohin {

// Continuous batching with chunked prefill, on one thread. Each step decodes every running request and prefills a chunk
// of the new prompts. When KV pages run out, cached prefixes are evicted first. After that, the newest request is
// preempted, and is recomputed later.
class Scheduler {
 public:
  struct Ended {
    std::shared_ptr<Request> request;
    std::exception_ptr failure;
  };

  struct Load {
    size_t running = 0;
    size_t waiting = 0;
    size_t cached_prefixes = 0;
    size_t free_pages = 0;
    size_t preemptions = 0;
  };

  Scheduler(Engine& engine, double prefill_seconds);

  void add(std::shared_ptr<Request> request);
  bool idle() const { return running_.empty() && waiting_.empty(); }
  Load load() const { return {running_.size(), waiting_.size(), cache_.size(), engine_.free_pages(), preemptions_}; }

  // Throws only if the engine has become unusable.
  void step();
  void fail_all(const std::exception_ptr& failure);
  // Returns the requests that have ended since the last call. The caller must call their end().
  std::vector<Ended> take_ended() { return std::exchange(ended_, {}); }

 private:
  struct Stop {
    size_t length;
    PrefixCache::Kind kind;
  };
  struct RequestState {
    std::shared_ptr<Request> request;
    std::vector<Token> tokens;  // The prompt, followed by the reply so far.
    std::list<Stop> stops;      // The positions at which the prefill pauses to cache a snapshot.
    size_t slot = 0;
    size_t chunk = 0;  // The number of tokens to run in this step.
    bool begun = false;
    bool replying = false;
    NgramProposer::Match match;
  };
  using RequestStates = std::list<RequestState>;

  // scheduler_admission.cpp
  void admit();
  bool should_wait_for_snapshot(const RequestState& state, size_t cached) const;
  bool fits(const RequestState& state, const PrefixCache::Match& match) const;
  void start(RequestStates::iterator state, const PrefixCache::Match& match);
  void make_room();

  // scheduler_drafts.cpp
  bool speculates() const;
  void run_lone_request();
  std::vector<Token> draft_for(const RequestState& state) const;
  void verify(RequestStates::iterator state, std::span<const Token> draft);
  void extend(RequestState& state, std::span<const Token> tokens);

  size_t remaining(const RequestState& state) const { return state.tokens.size() - engine_.length(state.slot); }
  static bool scoring(const RequestState& state) { return state.request->prompt().scored_top && !state.replying; }
  void drop_cancelled();
  bool choose_chunks();
  size_t longest_chunk(const RequestState& state) const;
  SequenceInput input_for(RequestState& state) const;
  bool attempt(std::span<const RequestStates::iterator> states, const std::function<void()>& action);
  void run_chunks();
  void advance(RequestStates::iterator state, std::span<const LogitsOutput> logits_outputs);
  void vacate(RequestStates::iterator state, RequestStates& to);
  void finish(RequestStates::iterator state, const std::exception_ptr& failure);

  Engine& engine_;
  PrefixCache cache_;
  PrefillPace pace_;
  NgramProposer proposer_;
  RequestStates waiting_;
  RequestStates running_;  // Oldest first.
  std::vector<size_t> free_slots_;
  std::vector<Ended> ended_;
  size_t preemptions_ = 0;
};

}  // namespace shohin
