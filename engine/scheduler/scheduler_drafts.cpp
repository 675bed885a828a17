// The part of Scheduler that does speculative decoding. It drafts only when a single request is running, because other
// requests make better use of a batch than draft tokens do.
#include "platform/stopwatch.h"
#include "scheduler/scheduler.h"

namespace shohin {

bool Scheduler::speculates() const { return proposer_.enabled() && running_.size() == 1 && waiting_.empty(); }

void Scheduler::run_lone_request() {
  const auto state = running_.begin();
  const size_t rows = state->chunk;
  const std::vector<Token> draft = draft_for(*state);
  const Stopwatch watch;
  if (draft.empty()) {
    run_chunks();
  } else {
    attempt({&state, 1}, [&] { verify(state, draft); });
  }
  if (rows == 1 || !draft.empty()) proposer_.observe_step(rows + draft.size(), watch.seconds());
}

std::vector<Token> Scheduler::draft_for(const RequestState& state) const {
  const size_t max_tokens = engine_.plan().cache_config.max_verify_tokens();
  if (!state.replying || state.chunk != remaining(state) || state.chunk >= max_tokens) return {};
  const size_t room = std::min(max_tokens - state.chunk, engine_.max_sequence_length() - state.tokens.size());
  std::vector<Token> draft = proposer_.propose(state.tokens, state.match, state.chunk, room);
  if (engine_.pages_to_append(state.slot, state.chunk + draft.size()) > engine_.free_pages()) draft.clear();
  return draft;
}

// The request samples each token exactly as it would without a draft. Verification goes on while the sampled token
// equals the draft token, so the output distribution does not change.
void Scheduler::verify(RequestStates::iterator state, std::span<const Token> draft) {
  std::vector<Token> tokens(state->tokens.end() - static_cast<ptrdiff_t>(state->chunk), state->tokens.end());
  tokens.insert(tokens.end(), draft.begin(), draft.end());
  engine_.verify_draft(state->slot, tokens, draft.size());
  size_t accepted = 0;
  std::vector<Token> next;
  for (;; ++accepted) {
    next = state->request->take(engine_.draft_logits(accepted, state->request->logits_request()));
    extend(*state, next);
    if (accepted == draft.size() || next != std::vector{draft[accepted]}) break;
  }
  engine_.rollback(state->slot, draft.size() - accepted);
  state->request->drafted(draft.size(), accepted);
  if (next.empty()) finish(state, nullptr);
}

void Scheduler::extend(RequestState& state, std::span<const Token> tokens) {
  for (const Token token : tokens) {
    state.tokens.push_back(token);
    state.match = speculates() ? proposer_.follow(state.tokens, state.match) : NgramProposer::Match{};
  }
}

}  // namespace shohin
