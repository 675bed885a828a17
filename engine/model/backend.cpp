#include "model/backend.h"

#include <algorithm>

namespace shohin {

size_t cache_entry_bytes(const Config& config, SublayerKind kind, const CacheConfig& cache_config) {
  if (kind == SublayerKind::kAttention)
    return config.attention.num_kv_heads * cache_config.head_bytes(config.attention);
  if (kind != SublayerKind::kDeltaNet) return 0;
  return config.deltanet.num_value_heads * config.deltanet.head_state_floats() * sizeof(float);
}

size_t cache_entry_count(SublayerKind kind, const CacheConfig& cache_config) {
  return kind == SublayerKind::kAttention
             ? cache_config.pages
             : cache_config.slots + cache_config.snapshots + (cache_config.has_rollback_slot ? 1 : 0);
}

MemoryUse cache_memory(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config) {
  MemoryUse use;
  for (const size_t index : sublayers) {
    const SublayerKind kind = model.sublayers()[index].kind;
    const size_t bytes = cache_entry_bytes(model.config(), kind, cache_config) * cache_entry_count(kind, cache_config);
    (kind == SublayerKind::kAttention ? use.kv : use.state) += bytes;
  }
  return use;
}

ActivationWidths activation_widths(const Model& model, std::span<const size_t> sublayers) {
  ActivationWidths widths;
  for (const size_t index : sublayers) {
    const Sublayer& sublayer = model.sublayers()[index];
    if (sublayer.kind == SublayerKind::kHead) continue;
    widths.projected = std::max(widths.projected, sublayer.projected_width());
    widths.mixed = std::max(widths.mixed, sublayer.output.columns);
  }
  return widths;
}

}  // namespace shohin
