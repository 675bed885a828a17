#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/logits_output.h"
#include "runtime/page_pool.h"
#include "runtime/plan.h"

namespace shohin {

// Tokens to append to the sequence in one slot.
struct SequenceInput {
  size_t slot = 0;
  std::span<const Token> tokens;
  std::vector<size_t> wanted;  // Ascending indices into `tokens`: a prediction follows each.
  LogitsRequest logits_request;
  std::span<const Token> targets;  // None, or for each wanted position a token whose logit is wanted too.
};

// Sees the residual stream, [row][embedding], between blocks. The rows are the requests' tokens in order.
// It is called with block 0 once the embedding is in place, and after each block with the next one's index.
using Observer = std::function<void(size_t next_sublayer, std::span<const float> residual)>;

// A sequence as it was. It shares its KV pages with the engine that saved it, and holds a copy of the recurrent state.
struct Snapshot {
  size_t length = 0;
  PageList pages;
  std::vector<uint8_t> state;
};

// A loaded model with a fixed number of sequences, each in a slot. Not for concurrent use.
class Engine {
 public:
  // The model outlives the engine.
  Engine(const Model& model, Plan plan);

  const Model& model() const { return model_; }
  const Plan& plan() const { return plan_; }

  // Any mix of prefill and decode, for different slots. More tokens than the plan's batch run as several batches.
  // Gives the predictions of each request. Requests that are refused leave every sequence as it was.
  // A row that nothing can be chosen from has a `failure`, and does not disturb the others.
  std::vector<std::vector<LogitsOutput>> forward(std::span<const SequenceInput> inputs, const Observer& observer = {});
  // One sequence's prediction after its last token.
  LogitsOutput predict_next(size_t slot, std::span<const Token> tokens, const LogitsRequest& logits_request);
  // One sequence's whole row of logits after each token.
  std::vector<LogitsOutput> predict_each(size_t slot, std::span<const Token> tokens);

  // Runs tokens of which the last are guesses, in one batch. The plan must have drafts.
  void verify_draft(size_t slot, std::span<const Token> tokens, size_t num_draft);
  // Until the next run: the prediction that follows so many of those guesses.
  LogitsOutput draft_logits(size_t num_accepted, const LogitsRequest& logits_request) const;
  // Undoes the last of them. Recurrent state cannot go back in part, so with it all of verify_draft() is undone.
  void rollback(size_t slot, size_t num_rejected);
  bool is_recurrent() const { return state_bytes() > 0; }

  // For idle time: see Backend::prepare_more.
  bool prepare_more();
  // The GPU's dispatches and the CPU's parallel loops.
  size_t dispatch_count() const;
  // The GPU's kernels, as `work` runs them.
  Profile profile(const std::function<void()>& work);

  size_t max_sequence_length() const { return plan_.max_sequence_length; }
  size_t length(size_t slot) const { return sequence(slot).length; }
  void reset(size_t slot);
  Snapshot save(size_t slot);
  void restore(size_t slot, const Snapshot& snapshot);
  // Either slot may be one of the plan's snapshots.
  void fork(size_t from_slot, size_t to_slot);

  size_t free_pages() const { return page_pool_->free_pages(); }
  // The free pages that it takes to append this many tokens.
  size_t pages_to_append(size_t slot, size_t tokens) const;
  // A page that several of them share counts once.
  size_t pages_held(std::span<const size_t> slots) const;

  // What a mixer has stored for a sequence, for the harness. Both may be called from an observer.
  // For each value head, DeltaNetConfig::head_state_floats. It has no meaning while the sequence is empty.
  std::vector<float> read_recurrent_state(size_t sublayer, size_t slot);
  // For each position, the keys of all KV heads and then their values.
  std::vector<float> read_kv(size_t sublayer, size_t slot, size_t positions);

 private:
  struct Sequence {
    size_t length = 0;
    PageList pages;

    bool must_copy_last_page() const { return length % kPageTokens != 0 && pages.last_is_shared(); }
  };
  // The batch being gathered, and for each wanted row the request that wants it.
  struct Pending {
    Batch batch;
    std::vector<uint32_t> wanted_rows;
    std::vector<size_t> wanted_by;
  };

  using TakeRow = std::function<void(size_t input, size_t logits_row)>;

  const Sequence& sequence(size_t slot) const;
  Backend& backend_of(size_t sublayer) const { return *backends_[static_cast<size_t>(plan_.placement[sublayer])]; }
  std::vector<size_t> recurrent_sublayers() const;
  size_t state_bytes() const { return cache_entry_bytes(model_.config(), SublayerKind::kDeltaNet, plan_.cache_config); }
  size_t rollback_state_slot() const { return cache_entry_count(SublayerKind::kDeltaNet, plan_.cache_config) - 1; }
  void copy_cache_entry(SublayerKind kind, size_t from, size_t to);
  void check(std::span<const SequenceInput> inputs) const;
  void append(std::span<const SequenceInput> inputs, const Observer& observer, const TakeRow& take);
  void reserve_pages(std::span<const SequenceInput> inputs);
  void add_segment(Pending& pending, const SequenceInput& input, size_t input_index, size_t first, size_t count);
  void run(Pending& pending, const Observer& observer, const TakeRow& take);

  const Model& model_;
  Plan plan_;
  ThreadPool pool_;
  std::shared_ptr<vulkan::Device> gpu_;
  std::array<std::unique_ptr<Backend>, 2> backends_;  // By Place.
  std::shared_ptr<PagePool> page_pool_;
  std::vector<Sequence> sequences_;
  std::vector<float> residual_;
  size_t length_before_draft_ = 0;
};

}  // namespace shohin
