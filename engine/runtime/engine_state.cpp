// The part of Engine that copies and shows a sequence's state.
#include <algorithm>

#include "platform/half.h"
#include "runtime/engine.h"

namespace shohin {

std::vector<size_t> Engine::recurrent_blocks() const {
  std::vector<size_t> blocks;
  for (size_t index = 0; index < model_.blocks().size(); ++index) {
    if (model_.blocks()[index].kind == BlockKind::kDeltaNet) blocks.push_back(index);
  }
  return blocks;
}

void Engine::copy_cell(BlockKind kind, size_t from, size_t to) {
  for (const std::unique_ptr<Backend>& backend : backends_) {
    if (backend) backend->copy_cell(kind, from, to);
  }
}

void Engine::reset(size_t slot) {
  sequence(slot);
  sequences_[slot] = {0, PageList(page_pool_)};
}

Snapshot Engine::save(size_t slot) {
  Snapshot snapshot{length(slot), sequence(slot).pages};
  if (snapshot.length == 0) return snapshot;
  const std::vector<size_t> blocks = recurrent_blocks();
  snapshot.state.resize(blocks.size() * state_bytes());
  for (size_t i = 0; i < blocks.size(); ++i) {
    backend_of(blocks[i]).read_cell(blocks[i], slot,
                                    std::span(snapshot.state).subspan(i * state_bytes(), state_bytes()));
  }
  return snapshot;
}

void Engine::restore(size_t slot, const Snapshot& snapshot) {
  if (!snapshot.pages.belongs_to(*page_pool_)) fail("a snapshot can only be restored in the engine that saved it");
  reset(slot);
  if (snapshot.length == 0) return;
  const std::vector<size_t> blocks = recurrent_blocks();
  for (size_t i = 0; i < blocks.size(); ++i) {
    backend_of(blocks[i]).write_cell(blocks[i], slot,
                                     std::span(snapshot.state).subspan(i * state_bytes(), state_bytes()));
  }
  sequences_[slot] = {snapshot.length, snapshot.pages};
}

void Engine::fork(size_t from_slot, size_t to_slot) {
  const Sequence source = sequence(from_slot);
  if (from_slot == to_slot) return;
  reset(to_slot);
  if (source.length > 0 && state_bytes() > 0) copy_cell(BlockKind::kDeltaNet, from_slot, to_slot);
  sequences_[to_slot] = source;
}

std::vector<float> Engine::read_recurrent_state(size_t block, size_t slot) {
  sequence(slot);
  std::vector<float> state(state_bytes() / sizeof(float));
  backend_of(block).read_cell(block, slot, {reinterpret_cast<uint8_t*>(state.data()), state_bytes()});
  return state;
}

std::vector<float> Engine::read_kv(size_t block, size_t slot, size_t positions) {
  const AttentionConfig& shape = model_.config().attention;
  const std::span<const uint32_t> pages = sequence(slot).pages.pages();
  if (positions > pages.size() * kPageTokens) fail("slot {} has fewer than {} positions", slot, positions);
  Backend& backend = backend_of(block);
  const Capacity& capacity = plan_.capacity;
  std::vector<uint8_t> page(cell_bytes(model_.config(), BlockKind::kAttention, capacity));
  const auto read_row = [&](KvType type, const uint8_t* rows, size_t position, size_t row_run, float* to) {
    if (is_quantized(type)) {
      const uint8_t* row = rows + position * kv_row_bytes(type, shape.head_size);
      return plan_.cpu_kernels->dequantize_kv_row(row, bits_of(type), shape.head_size, to);
    }
    for (size_t i = 0; i < shape.head_size; ++i) {
      const uint8_t* at = rows + ((i / row_run * kPageTokens + position) * row_run + i % row_run) * bits_of(type) / 8;
      to[i] = type == KvType::kF32 ? load_unaligned<float>(at) : half_to_float(load_unaligned<uint16_t>(at));
    }
  };

  std::vector<float> kv(positions * 2 * shape.kv_width());
  for (size_t position = 0; position < positions; ++position) {
    const size_t local = position % kPageTokens;
    if (local == 0) backend.read_cell(block, pages[position / kPageTokens], page);
    for (size_t head = 0; head < shape.kv_heads; ++head) {
      const uint8_t* cell = &page[head * capacity.head_bytes(shape)];
      float* key = &kv[2 * position * shape.kv_width() + head * shape.head_size];
      read_row(capacity.keys, cell, local, backend.key_run(), key);
      read_row(capacity.values, cell + capacity.key_bytes(shape), local, shape.head_size, key + shape.kv_width());
    }
  }
  return kv;
}

}  // namespace shohin
