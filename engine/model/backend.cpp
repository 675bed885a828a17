#include "model/backend.h"

#include <algorithm>

namespace shohin {

size_t cell_bytes(const Config& config, BlockKind kind, const Capacity& capacity) {
  if (kind == BlockKind::kAttention) return config.attention.kv_heads * capacity.head_bytes(config.attention);
  if (kind != BlockKind::kDeltaNet) return 0;
  return config.deltanet.value_heads * config.deltanet.head_state_floats() * sizeof(float);
}

size_t cell_count(BlockKind kind, const Capacity& capacity) {
  return kind == BlockKind::kAttention ? capacity.pages
                                       : capacity.slots + capacity.snapshots + (capacity.rewinds ? 1 : 0);
}

MemoryUse cell_memory(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  MemoryUse use;
  for (const size_t index : blocks) {
    const BlockKind kind = model.blocks()[index].kind;
    const size_t bytes = cell_bytes(model.config(), kind, capacity) * cell_count(kind, capacity);
    (kind == BlockKind::kAttention ? use.kv : use.state) += bytes;
  }
  return use;
}

ActivationWidths activation_widths(const Model& model, std::span<const size_t> blocks) {
  ActivationWidths widths;
  for (const size_t index : blocks) {
    const Block& block = model.blocks()[index];
    if (block.kind == BlockKind::kHead) continue;
    widths.projected = std::max(widths.projected, block.projected_width());
    widths.mixed = std::max(widths.mixed, block.output.columns);
  }
  return widths;
}

}  // namespace shohin
