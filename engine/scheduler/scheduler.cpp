#include "scheduler/scheduler.h"

#include <numeric>

#include "platform/stopwatch.h"

namespace shohin {
namespace {

// A decoding request can have a few tokens pending: a forced end of its reasoning, or accepted draft tokens that have
// to be run again. With more than this many, it is scheduled as a prefill.
constexpr size_t kMaxDecodedTokens = kMaxLogitsRows;

}  // namespace

Scheduler::Scheduler(Engine& engine, double prefill_seconds)
    : engine_(engine),
      cache_(engine),
      pace_(prefill_seconds, engine.plan().cache_config.max_batch_tokens),
      proposer_(engine.plan().drafts, engine.is_recurrent()),
      free_slots_(engine.plan().cache_config.slots) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

void Scheduler::add(std::shared_ptr<Request> request) {
  std::vector<Token> tokens = request->prompt().tokens;
  waiting_.push_back({std::move(request), std::move(tokens)});
}

void Scheduler::step() {
  drop_cancelled();
  admit();
  const bool prefills = choose_chunks();
  make_room();
  size_t rows = 0;
  for (const RequestState& state : running_) rows += state.chunk;
  const Stopwatch watch;
  speculates() ? run_lone_request() : run_chunks();
  if (prefills && rows > 0) pace_.observe(rows, watch.seconds());
}

void Scheduler::drop_cancelled() {
  waiting_.remove_if([this](const RequestState& state) {
    if (!state.request->cancelled()) return false;
    ended_.push_back({state.request});
    return true;
  });
  for (auto state = running_.begin(); state != running_.end();) {
    const auto current = state++;
    if (current->request->cancelled()) finish(current, nullptr);
  }
}

size_t Scheduler::longest_chunk(const RequestState& state) const {
  const size_t left = remaining(state);
  // When a prompt is scored, its last token runs separately, because that row needs the reply's own LogitsRequest.
  const size_t max_tokens = scoring(state) && left > 1 ? left - 1 : left;
  return state.stops.empty() ? max_tokens
                             : std::min(max_tokens, state.stops.front().length - engine_.length(state.slot));
}

// Decides how many tokens each running request gets in this step. Returns whether the step includes any prefill.
bool Scheduler::choose_chunks() {
  size_t num_decode_tokens = 0;
  std::vector<RequestState*> prompts;
  for (RequestState& state : running_) {
    state.chunk = state.replying && remaining(state) <= kMaxDecodedTokens ? longest_chunk(state) : 0;
    num_decode_tokens += state.chunk;
    if (state.chunk == 0) prompts.push_back(&state);
  }
  if (prompts.empty()) return false;
  size_t budget = pace_.prefill_token_budget(num_decode_tokens);
  const auto grant = [&](RequestState& state, size_t max_tokens) {
    const size_t tokens = std::min(max_tokens, longest_chunk(state) - state.chunk);
    state.chunk += tokens;
    budget -= tokens;
  };
  // The oldest prompt gets a quarter of the budget so that it cannot starve. The rest goes to the shortest prompts
  // first.
  grant(*prompts.front(), ceil_div(budget, 4));
  std::ranges::sort(prompts, {},
                    [this](const RequestState* state) { return std::pair(remaining(*state), state->slot); });
  for (RequestState* state : prompts) grant(*state, budget);
  return true;
}

SequenceInput Scheduler::input_for(RequestState& state) const {
  const size_t length = engine_.length(state.slot);
  SequenceInput input{state.slot, std::span(state.tokens).subspan(length, state.chunk)};
  if (state.chunk == remaining(state)) {
    input.wanted = {state.chunk - 1};
    input.logits_request = state.request->logits_request();
  } else if (scoring(state)) {
    input.wanted.resize(state.chunk);
    std::iota(input.wanted.begin(), input.wanted.end(), 0);
    input.logits_request = {.top = std::max<size_t>(1, *state.request->prompt().scored_top), .with_log_sum_exp = true};
    input.targets = std::span(state.tokens).subspan(length + 1, state.chunk);
  }
  return input;
}

// Runs `action`. If it throws, only the given requests fail, unless the error makes the whole engine unusable.
bool Scheduler::attempt(std::span<const RequestStates::iterator> states, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const DeviceLost&) {
    throw;
  } catch (const FileChanged&) {
    throw;
  } catch (const std::exception&) {
    for (const RequestStates::iterator state : states) finish(state, std::current_exception());
    return false;
  }
}

void Scheduler::run_chunks() {
  std::vector<RequestStates::iterator> states;
  std::vector<SequenceInput> inputs;
  for (auto next = running_.begin(); next != running_.end();) {
    const auto state = next++;
    if (state->chunk > 0 && attempt({&state, 1}, [&] { inputs.push_back(input_for(*state)); })) states.push_back(state);
  }
  std::vector<std::vector<LogitsOutput>> logits_outputs;
  if (states.empty() || !attempt(states, [&] { logits_outputs = engine_.forward(inputs); })) return;
  for (size_t i = 0; i < states.size(); ++i) attempt({&states[i], 1}, [&] { advance(states[i], logits_outputs[i]); });
}

void Scheduler::advance(RequestStates::iterator state, std::span<const LogitsOutput> logits_outputs) {
  for (const LogitsOutput& logits_output : logits_outputs) {
    if (logits_output.failure) std::rethrow_exception(logits_output.failure);
  }
  const size_t length = engine_.length(state->slot);
  if (length < state->tokens.size()) {
    for (size_t i = 0; i < logits_outputs.size(); ++i)
      state->request->score(length - state->chunk + i + 1, logits_outputs[i]);
    if (!state->replying) state->request->prefilled(length);
    if (state->stops.empty() || state->stops.front().length != length) return;
    cache_.store(state->slot, std::span(state->tokens).first(length), state->stops.front().kind, length);
    return state->stops.pop_front();
  }
  state->replying = true;
  const std::vector<Token> next = state->request->take(logits_outputs.front());
  if (next.empty()) return finish(state, nullptr);
  extend(*state, next);
}

void Scheduler::vacate(RequestStates::iterator state, RequestStates& to) {
  engine_.reset(state->slot);
  free_slots_.push_back(state->slot);
  to.splice(to.begin(), running_, state);
}

// The computed tokens are cached even after a cancelled prefill, because a client that timed out usually retries.
void Scheduler::finish(RequestStates::iterator state, const std::exception_ptr& failure) {
  const std::span<const Token> done = std::span(state->tokens).first(failure ? 0 : engine_.length(state->slot));
  const Prompt& prompt = state->request->prompt();
  if (failure) {
    cache_.forget(state->tokens);
  } else if (done.size() < prompt.tokens.size()) {
    cache_.store(state->slot, done, PrefixCache::Kind::kBoundary, done.size());
  } else {
    const size_t origin = prompt.boundaries.empty() ? prompt.tokens.size() : prompt.boundaries.back();
    cache_.store(state->slot, done, PrefixCache::Kind::kReply, origin);
  }
  ended_.push_back({state->request, failure});
  RequestStates gone;
  vacate(state, gone);
}

void Scheduler::fail_all(const std::exception_ptr& failure) {
  while (!running_.empty()) finish(running_.begin(), failure);
  for (; !waiting_.empty(); waiting_.pop_front()) ended_.push_back({waiting_.front().request, failure});
}

}  // namespace shohin
