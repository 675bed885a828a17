#include "runtime/kv_cache.h"

#include <algorithm>

#include "platform/fp16.h"

namespace shohin {

KvCache::KvCache(const Model& model, const Plan& plan, const Backends& backends)
    : config_(model.config()),
      plan_(plan),
      backends_(backends),
      page_pool_(std::make_shared<PagePool>(plan.cache_config.pages)),
      sequences_(plan.cache_config.slots + plan.cache_config.snapshots, Sequence{0, PageList(page_pool_)}) {}

void KvCache::require_slot(size_t slot) const {
  if (slot >= sequences_.size()) fail("slot {} does not exist; there are {}", slot, sequences_.size());
}

const KvCache::Sequence& KvCache::sequence(size_t slot) const {
  require_slot(slot);
  return sequences_[slot];
}

KvCache::Sequence& KvCache::mutable_sequence(size_t slot) {
  require_slot(slot);
  return sequences_[slot];
}

size_t KvCache::pages_to_append(size_t slot, size_t num_tokens) const {
  const Sequence& s = sequence(slot);
  return ceil_div(s.length + num_tokens, kPageTokens) - s.pages.pages().size() + (s.must_copy_last_page() ? 1 : 0);
}

size_t KvCache::pages_held(std::span<const size_t> slots) const {
  std::vector<bool> held(plan_.cache_config.pages);
  for (const size_t slot : slots) {
    for (const uint32_t page : sequence(slot).pages.pages()) held[page] = true;
  }
  return static_cast<size_t>(std::count(held.begin(), held.end(), true));
}

void KvCache::reserve(size_t slot, size_t num_tokens) {
  Sequence& s = mutable_sequence(slot);
  if (s.must_copy_last_page()) {
    const uint32_t shared = s.pages.pages().back();
    s.pages.replace_last();
    backends_.copy_cache_entry(SublayerKind::kAttention, shared, s.pages.pages().back());
  }
  while (s.pages.pages().size() * kPageTokens < s.length + num_tokens) s.pages.append();
}

std::span<const uint32_t> KvCache::advance(size_t slot, size_t num_tokens) {
  Sequence& s = mutable_sequence(slot);
  s.length += num_tokens;
  return s.pages.pages().first(ceil_div(s.length, kPageTokens));
}

void KvCache::truncate(size_t slot, size_t length) {
  Sequence& s = mutable_sequence(slot);
  if (length > s.length) fail("slot {} has {} tokens, so it cannot be truncated to {}", slot, s.length, length);
  s.length = length;
  s.pages.shorten(ceil_div(length, kPageTokens));
}

void KvCache::require_own(const Sequence& saved) const {
  if (!saved.pages.belongs_to(*page_pool_)) fail("a snapshot can only be restored in the engine that saved it");
}

void KvCache::restore(size_t slot, Sequence saved) {
  require_own(saved);
  mutable_sequence(slot) = std::move(saved);
}

std::vector<float> KvCache::read(size_t sublayer, size_t slot, size_t positions) const {
  const AttentionConfig& shape = config_.attention;
  const std::span<const uint32_t> pages = sequence(slot).pages.pages();
  if (positions > pages.size() * kPageTokens) fail("slot {} has fewer than {} positions", slot, positions);
  Backend& backend = backends_.of_sublayer(sublayer);
  const CacheConfig& cache_config = plan_.cache_config;
  std::vector<uint8_t> page(cache_entry_bytes(config_, SublayerKind::kAttention, cache_config));
  // Unquantized rows are laid out as [head_dim / row_run][position][row_run]; see Backend::key_run.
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
