#pragma once

#include <span>
#include <vector>

#include "runtime/backends.h"
#include "runtime/page_pool.h"

namespace shohin {

// The paged KV cache of one model. For each slot it tracks the sequence's length and its page table (vLLM's block
// table); the keys and values themselves are in the backends' memory. Forked sequences share their pages, and a
// shared page that is only partly filled is copied before it is written to.
//
// It knows nothing of Engine, so a drafter can own a second one and mirror the target's forks and truncations.
class KvCache {
 public:
  // A copy of a Sequence shares its pages and keeps them allocated.
  struct Sequence {
    size_t length = 0;
    PageList pages;

    bool must_copy_last_page() const { return length % kPageTokens != 0 && pages.last_is_shared(); }
  };

  // All three arguments must outlive the cache.
  KvCache(const Model& model, const Plan& plan, const Backends& backends);

  size_t num_slots() const { return sequences_.size(); }
  // Throws if the slot does not exist, as does every function that takes a slot.
  void require_slot(size_t slot) const;
  const Sequence& sequence(size_t slot) const;
  size_t length(size_t slot) const { return sequence(slot).length; }

  size_t free_pages() const { return page_pool_->free_pages(); }
  // The number of free pages that appending `num_tokens` to the slot would use.
  size_t pages_to_append(size_t slot, size_t num_tokens) const;
  // The number of distinct pages that these slots hold.
  size_t pages_held(std::span<const size_t> slots) const;

  // Allocates the pages for `num_tokens` more tokens. The caller must have checked that enough pages are free.
  void reserve(size_t slot, size_t num_tokens);
  // Lengthens the sequence into its reserved pages. Returns its page table, up to the page of the new last token.
  std::span<const uint32_t> advance(size_t slot, size_t num_tokens);
  // Keeps the first `length` tokens, and releases the pages after them.
  void truncate(size_t slot, size_t length);
  void reset(size_t slot) { truncate(slot, 0); }
  void fork(size_t from_slot, size_t to_slot) { restore(to_slot, sequence(from_slot)); }
  // Replaces the slot's sequence with one that was copied from this cache earlier.
  void restore(size_t slot, Sequence saved);
  // Throws if the sequence was copied from another cache.
  void require_own(const Sequence& saved) const;

  // Returns one attention sublayer's cache as floats, shaped [position][keys, values][num_kv_heads][head_dim].
  std::vector<float> read(size_t sublayer, size_t slot, size_t positions) const;

 private:
  Sequence& mutable_sequence(size_t slot);

  const Config& config_;
  const Plan& plan_;
  const Backends& backends_;
  std::shared_ptr<PagePool> page_pool_;
  std::vector<Sequence> sequences_;
};

}  // namespace shohin
