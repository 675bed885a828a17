#pragma once

#include <vector>

#include "runtime/backends.h"

namespace shohin {

// The DeltaNet states of one model: one fixed-size state per slot and DeltaNet sublayer, in the backends' memory. For a
// model without DeltaNet layers, copying, saving and restoring do nothing.
//
// Unlike a KV cache, a state mixes all earlier tokens together, so it cannot be shared or truncated. It can only be
// copied. It needs no reset either, because the kernels start from zero at position 0.
class RecurrentStateCache {
 public:
  // The backends must outlive the cache.
  RecurrentStateCache(const Model& model, const CacheConfig& cache_config, const Backends& backends);

  bool has_state() const { return state_bytes_ > 0; }

  void copy(size_t from_slot, size_t to_slot);
  // Copies the slot's state aside before draft tokens change it. There is room for one such copy, and only if the
  // configuration has a rollback slot.
  void checkpoint(size_t slot) { copy(slot, rollback_slot_); }
  void roll_back(size_t slot) { copy(rollback_slot_, slot); }

  // These two move the states of all sublayers to and from host memory.
  std::vector<uint8_t> save(size_t slot) const;
  void restore(size_t slot, Bytes saved);

  // Returns one sublayer's state, shaped [num_value_heads][DeltaNetConfig::head_state_floats()].
  std::vector<float> read(size_t sublayer, size_t slot) const;

 private:
  const Backends& backends_;
  std::vector<size_t> sublayers_;  // The indices of the DeltaNet sublayers.
  size_t state_bytes_;             // The size of one slot's state in one sublayer.
  size_t rollback_slot_;
};

}  // namespace shohin
