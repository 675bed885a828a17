// The part of Scheduler that admits requests to slots, and preempts them when KV pages run out.
#include "scheduler/scheduler.h"

namespace shohin {
namespace {

// A snapshot splits a prefill chunk and takes a cache entry, so it must save at least this many tokens.
constexpr size_t kMinGain = 16;

}  // namespace

void Scheduler::admit() {
  for (auto next = waiting_.begin(); next != waiting_.end() && !free_slots_.empty();) {
    const auto state = next++;
    const bool reuses = state->request->prompt().reuses_cache && !scoring(*state);
    const PrefixCache::Match match = reuses ? cache_.find(state->tokens) : PrefixCache::Match{};
    if (reuses && should_wait_for_snapshot(*state, match.length)) continue;
    if (!running_.empty() && !fits(*state, match)) return;
    start(state, match);
  }
}

// A request waits if a running one is about to cache a prefix that the two share. That way, the choices of one request,
// or a burst of requests with one system prompt, prefill their common part only once.
bool Scheduler::should_wait_for_snapshot(const RequestState& state, size_t cached) const {
  for (const RequestState& other : running_) {
    if (other.stops.empty()) continue;
    const size_t shared = std::min(common_prefix(state.tokens, other.tokens), state.tokens.size() - 1);
    for (const Stop& stop : other.stops) {
      if (stop.length <= shared && stop.length >= cached + kMinGain) return true;
    }
  }
  return false;
}

// Returns whether, with the prefix cache emptied, there would be KV pages for the known tokens of this request and of
// every running one, plus one more page for each.
bool Scheduler::fits(const RequestState& state, const PrefixCache::Match& match) const {
  std::vector<size_t> slots;
  size_t needed = ceil_div(state.tokens.size(), kPageTokens) + 1;
  if (match.length > 0) {
    slots.push_back(match.slot);
    needed = engine_.pages_to_append(match.slot, state.tokens.size() - match.length + kPageTokens);
  }
  for (const RequestState& other : running_) {
    slots.push_back(other.slot);
    needed += engine_.pages_to_append(other.slot, remaining(other) + kPageTokens);
  }
  return engine_.pages_held(slots) + needed <= engine_.plan().cache_config.pages;
}

void Scheduler::start(RequestStates::iterator state, const PrefixCache::Match& match) {
  state->slot = free_slots_.back();
  free_slots_.pop_back();
  running_.splice(running_.end(), waiting_, state);
  if (match.length > 0) engine_.fork(match.slot, state->slot);
  const std::vector<size_t>& boundaries = state->request->prompt().boundaries;
  cache_.note_use(state->tokens, boundaries);

  std::list<Stop> wanted = {{match.shared, PrefixCache::Kind::kShared}};
  for (const size_t length : boundaries) wanted.push_back({length, PrefixCache::Kind::kBoundary});
  wanted.sort([](const Stop& a, const Stop& b) { return a.length < b.length; });
  state->stops.clear();
  size_t previous = match.length;
  for (const Stop& stop : wanted) {
    const bool is_last = !boundaries.empty() && stop.length == boundaries.back();
    if (!cache_.enabled() || stop.length < previous + (is_last ? 1 : kMinGain)) continue;
    state->stops.push_back(stop);
    previous = stop.length;
  }
  if (!std::exchange(state->begun, true)) state->request->begin(match.length);
}

// This loop ends, because the plan has enough pages for any single sequence.
void Scheduler::make_room() {
  const auto needed = [this] {
    size_t pages = 0;
    for (const RequestState& state : running_)
      pages += state.chunk > 0 ? engine_.pages_to_append(state.slot, state.chunk) : 0;
    return pages;
  };
  while (needed() > engine_.free_pages()) {
    if (cache_.evict()) continue;
    vacate(std::prev(running_.end()), waiting_);
    ++preemptions_;
  }
}

}  // namespace shohin
