#include "runtime/recurrent_state_cache.h"

namespace shohin {

RecurrentStateCache::RecurrentStateCache(const Model& model, const CacheConfig& cache_config, const Backends& backends)
    : backends_(backends),
      state_bytes_(cache_entry_bytes(model.config(), SublayerKind::kDeltaNet, cache_config)),
      rollback_slot_(cache_entry_count(SublayerKind::kDeltaNet, cache_config) - 1) {
  for (size_t index = 0; index < model.sublayers().size(); ++index) {
    if (model.sublayers()[index].kind == SublayerKind::kDeltaNet) sublayers_.push_back(index);
  }
}

void RecurrentStateCache::copy(size_t from_slot, size_t to_slot) {
  if (has_state() && from_slot != to_slot) backends_.copy_cache_entry(SublayerKind::kDeltaNet, from_slot, to_slot);
}

std::vector<uint8_t> RecurrentStateCache::save(size_t slot) const {
  std::vector<uint8_t> saved(sublayers_.size() * state_bytes_);
  for (size_t i = 0; i < sublayers_.size(); ++i) {
    const std::span<uint8_t> state = std::span(saved).subspan(i * state_bytes_, state_bytes_);
    backends_.of_sublayer(sublayers_[i]).read_cache_entry(sublayers_[i], slot, state);
  }
  return saved;
}

void RecurrentStateCache::restore(size_t slot, Bytes saved) {
  for (size_t i = 0; i < sublayers_.size(); ++i) {
    const Bytes state = saved.subspan(i * state_bytes_, state_bytes_);
    backends_.of_sublayer(sublayers_[i]).write_cache_entry(sublayers_[i], slot, state);
  }
}

std::vector<float> RecurrentStateCache::read(size_t sublayer, size_t slot) const {
  std::vector<float> state(state_bytes_ / sizeof(float));
  const std::span<uint8_t> bytes(reinterpret_cast<uint8_t*>(state.data()), state_bytes_);
  backends_.of_sublayer(sublayer).read_cache_entry(sublayer, slot, bytes);
  return state;
}

}  // namespace shohin
