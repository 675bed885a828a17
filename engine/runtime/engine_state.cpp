// The part of Engine that copies and shows a sequence's state.
#include <algorithm>

#include "platform/fp16.h"
#include "runtime/engine.h"

namespace shohin {

std::vector<size_t> Engine::recurrent_sublayers() const {
  std::vector<size_t> sublayers;
  for (size_t index = 0; index < model_.sublayers().size(); ++index) {
    if (model_.sublayers()[index].kind == SublayerKind::kDeltaNet) sublayers.push_back(index);
  }
  return sublayers;
}

void Engine::copy_cache_entry(SublayerKind kind, size_t from, size_t to) {
  for (const std::unique_ptr<Backend>& backend : backends_) {
    if (backend) backend->copy_cache_entry(kind, from, to);
  }
}

void Engine::reset(size_t slot) {
  sequence(slot);
  sequences_[slot] = {0, PageList(page_pool_)};
}

Snapshot Engine::save(size_t slot) {
  Snapshot snapshot{length(slot), sequence(slot).pages};
  if (snapshot.length == 0) return snapshot;
  const std::vector<size_t> sublayers = recurrent_sublayers();
  snapshot.state.resize(sublayers.size() * state_bytes());
  for (size_t i = 0; i < sublayers.size(); ++i) {
    backend_of(sublayers[i])
        .read_cache_entry(sublayers[i], slot, std::span(snapshot.state).subspan(i * state_bytes(), state_bytes()));
  }
  return snapshot;
}

void Engine::restore(size_t slot, const Snapshot& snapshot) {
  if (!snapshot.pages.belongs_to(*page_pool_)) fail("a snapshot can only be restored in the engine that saved it");
  reset(slot);
  if (snapshot.length == 0) return;
  const std::vector<size_t> sublayers = recurrent_sublayers();
  for (size_t i = 0; i < sublayers.size(); ++i) {
    backend_of(sublayers[i])
        .write_cache_entry(sublayers[i], slot, std::span(snapshot.state).subspan(i * state_bytes(), state_bytes()));
  }
  sequences_[slot] = {snapshot.length, snapshot.pages};
}

void Engine::fork(size_t from_slot, size_t to_slot) {
  const Sequence source = sequence(from_slot);
  if (from_slot == to_slot) return;
  reset(to_slot);
  if (source.length > 0 && state_bytes() > 0) copy_cache_entry(SublayerKind::kDeltaNet, from_slot, to_slot);
  sequences_[to_slot] = source;
}

std::vector<float> Engine::read_recurrent_state(size_t sublayer, size_t slot) {
  sequence(slot);
  std::vector<float> state(state_bytes() / sizeof(float));
  backend_of(sublayer).read_cache_entry(sublayer, slot, {reinterpret_cast<uint8_t*>(state.data()), state_bytes()});
  return state;
}

std::vector<float> Engine::read_kv(size_t sublayer, size_t slot, size_t positions) {
  const AttentionConfig& shape = model_.config().attention;
  const std::span<const uint32_t> pages = sequence(slot).pages.pages();
  if (positions > pages.size() * kPageTokens) fail("slot {} has fewer than {} positions", slot, positions);
  Backend& backend = backend_of(sublayer);
  const CacheConfig& cache_config = plan_.cache_config;
  std::vector<uint8_t> page(cache_entry_bytes(model_.config(), SublayerKind::kAttention, cache_config));
  const auto read_row = [&](KvType type, const uint8_t* rows, size_t position, size_t row_run, float* to) {
    if (is_quantized(type)) {
      const uint8_t* row = rows + position * kv_row_bytes(type, shape.head_dim);
      return plan_.cpu_kernels->dequantize_kv_row(row, bits_of(type), shape.head_dim, to);
    }
    for (size_t i = 0; i < shape.head_dim; ++i) {
      const uint8_t* at = rows + ((i / row_run * kPageTokens + position) * row_run + i % row_run) * bits_of(type) / 8;
      to[i] = type == KvType::kF32 ? load_unaligned<float>(at) : fp16_to_float(load_unaligned<uint16_t>(at));
    }
  };

  std::vector<float> kv(positions * 2 * shape.kv_width());
  for (size_t position = 0; position < positions; ++position) {
    const size_t local = position % kPageTokens;
    if (local == 0) backend.read_cache_entry(sublayer, pages[position / kPageTokens], page);
    for (size_t head = 0; head < shape.num_kv_heads; ++head) {
      const uint8_t* kv_page = &page[head * cache_config.head_bytes(shape)];
      float* key = &kv[2 * position * shape.kv_width() + head * shape.head_dim];
      read_row(cache_config.keys, kv_page, local, backend.key_run(), key);
      read_row(cache_config.values, kv_page + cache_config.key_bytes(shape), local, shape.head_dim,
               key + shape.kv_width());
    }
  }
  return kv;
}

}  // namespace shohin
