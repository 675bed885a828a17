#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/backends.h"
#include "runtime/kv_cache.h"
#include "runtime/logits_output.h"
#include "runtime/plan.h"
#include "runtime/recurrent_state_cache.h"

namespace shohin {

// Tokens to append to the sequence in one slot.
struct SequenceInput {
  size_t slot = 0;
  std::span<const Token> tokens;
  std::vector<size_t> wanted;  // Ascending indices of the tokens whose logits are wanted.
  LogitsRequest logits_request;
  // For scoring a prompt: one token per wanted index, whose logit is returned as target_logit. It may be empty.
  std::span<const Token> targets;
};

// Receives the residual stream, [num_tokens][hidden_size], with the inputs' tokens in order. It is called with sublayer
// 0 after the embedding lookup, and after each sublayer with the index of the next one.
using Observer = std::function<void(size_t next_sublayer, std::span<const float> residual)>;

// A saved sequence. It shares its KV pages with the engine that saved it, and holds a host copy of the recurrent state.
struct Snapshot {
  KvCache::Sequence kv;
  std::vector<uint8_t> state;
};

// Runs a model's forward pass over a fixed number of sequences, each in its own slot. It is not thread-safe.
class Engine {
 public:
  // Loads the weights. The engine uses the thread pool and the Vulkan device in `devices`, and creates whichever is
  // missing. The model must outlive the engine.
  Engine(const Model& model, Plan plan, SharedDevices devices);
  // Creates a thread pool and a Vulkan device for this engine.
  Engine(const Model& model, Plan plan) : Engine(model, std::move(plan), {}) {}
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Model& model() const { return model_; }
  const Plan& plan() const { return plan_; }
  // Pass these to another engine to share them.
  const SharedDevices& devices() const { return backends_.devices(); }

  // Runs any mix of prefill and decode inputs, each for a different slot, and returns one output per wanted index of
  // each input. Tokens beyond the plan's batch size run in further batches. If any input is invalid, this throws and
  // no sequence changes. If no token can be chosen from a row of logits, only that row's output has a `failure`.
  std::vector<std::vector<LogitsOutput>> forward(std::span<const SequenceInput> inputs, const Observer& observer = {});
  // Runs one sequence, and returns the output for its last token.
  LogitsOutput predict_next(size_t slot, std::span<const Token> tokens, const LogitsRequest& logits_request);
  // Runs one sequence, and returns the full row of logits for every token.
  std::vector<LogitsOutput> predict_each(size_t slot, std::span<const Token> tokens);

  // Runs `tokens`, of which the last `num_draft` are draft tokens, in one batch. The plan must enable drafts.
  void verify_draft(size_t slot, std::span<const Token> tokens, size_t num_draft);
  // Returns the output that follows the first `num_accepted` draft tokens. It is available until the next forward pass.
  LogitsOutput draft_logits(size_t num_accepted, const LogitsRequest& logits_request) const;
  // Removes the last `num_rejected` draft tokens. A recurrent state cannot be rewound in part, so for a recurrent model
  // this undoes all of verify_draft(), and the caller has to run the accepted tokens again.
  void rollback(size_t slot, size_t num_rejected);
  bool is_recurrent() const { return state_cache_.has_state(); }

  // Call this while idle; see Backend::prepare_more.
  bool prepare_more() { return backends_.prepare_more(); }
  // Counts GPU dispatches and the thread pool's parallel loops, including those of other users of the pool.
  size_t dispatch_count() const { return backends_.dispatch_count() + devices().pool->loop_count(); }
  // Times the GPU kernels that run during `work`.
  Profile profile(const std::function<void()>& work);

  size_t max_sequence_length() const { return plan_.max_sequence_length; }
  size_t length(size_t slot) const { return kv_cache_.length(slot); }
  void reset(size_t slot) { kv_cache_.reset(slot); }
  Snapshot save(size_t slot);
  void restore(size_t slot, const Snapshot& snapshot);
  // Copies a sequence to another slot. Either slot may be one of the plan's snapshot slots.
  void fork(size_t from_slot, size_t to_slot);

  // See KvCache for these three.
  size_t free_pages() const { return kv_cache_.free_pages(); }
  size_t pages_to_append(size_t slot, size_t num_tokens) const { return kv_cache_.pages_to_append(slot, num_tokens); }
  size_t pages_held(std::span<const size_t> slots) const { return kv_cache_.pages_held(slots); }

  // The parity checks read the caches through these two, also from within an Observer. KvCache::read and
  // RecurrentStateCache::read give the shapes. The recurrent state of an empty sequence is undefined.
  std::vector<float> read_recurrent_state(size_t sublayer, size_t slot);
  std::vector<float> read_kv(size_t sublayer, size_t slot, size_t positions) {
    return kv_cache_.read(sublayer, slot, positions);
  }

 private:
  // The batch being assembled, the rows whose logits are wanted, and the input that each of those rows belongs to.
  struct Pending {
    Batch batch;
    std::vector<uint32_t> wanted_rows;
    std::vector<size_t> wanted_by;
  };

  // Called for each row of logits, while the head's backend still holds that row.
  using TakeRow = std::function<void(size_t input, size_t logits_row)>;

  Backend& head_backend() const { return backends_.of_sublayer(model_.head_index()); }
  void check(std::span<const SequenceInput> inputs) const;
  void append(std::span<const SequenceInput> inputs, const Observer& observer, const TakeRow& take);
  void reserve_pages(std::span<const SequenceInput> inputs);
  void add_segment(Pending& pending, const SequenceInput& input, size_t input_index, size_t first, size_t count);
  void run(Pending& pending, const Observer& observer, const TakeRow& take);

  const Model& model_;
  Plan plan_;
  Backends backends_;
  KvCache kv_cache_;
  RecurrentStateCache state_cache_;
  std::vector<float> residual_;  // [max_batch_tokens][hidden_size]
  size_t length_before_draft_ = 0;
};

}  // namespace shohin
