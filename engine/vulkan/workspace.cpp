#include "vulkan/workspace.h"

#include <algorithm>

namespace shohin::vulkan {
namespace {

using SegmentRecord = std::array<uint32_t, 4>;
using PlaceRecord = std::array<uint32_t, 2>;

OperandBuffers lay_out_operand(size_t values, const TakeMemory& take) {
  return {take(values * sizeof(float)), take(values), take(values / 32 * 2 * sizeof(float)),
          take(values / 32 * sizeof(float))};
}

uint32_t word(size_t value) { return static_cast<uint32_t>(value); }

}  // namespace

BatchBuffers lay_out_batch(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                           const TakeMemory& take) {
  const Config& config = model.config();
  const size_t rows = bucket_of(capacity.batch_rows);
  const size_t head_rows = blocks.back() == model.head_index() ? std::min(rows, kMaxHeadRows) : 0;
  return {.header = take(sizeof(BatchBuffers::Header)),
          .segments = take(capacity.slots * sizeof(SegmentRecord)),
          .places = take(rows * sizeof(PlaceRecord)),
          .rope = take(rows * config.attention.rope.dimensions * sizeof(float)),
          .pages = take(capacity.slots * capacity.pages * sizeof(VkDeviceAddress)),
          .residual = take(rows * config.embedding * sizeof(float)),
          .logits = take(head_rows * config.vocabulary * sizeof(float)),
          .summaries = take(head_rows * ceil_div(config.vocabulary, kLogitRun) * sizeof(RunSummary))};
}

Workspace lay_out_workspace(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                            const TakeMemory& take) {
  const Config& config = model.config();
  const ActivationWidths widths = activation_widths(model, blocks);
  const size_t rows = bucket_of(capacity.batch_rows);
  const size_t rotated_rows = model.rotation().version != 0 ? rows : 0;
  const size_t partial_floats = config.attention.heads * (config.attention.head_size + 4);
  return {.batch = lay_out_batch(model, blocks, capacity, take),
          .normed = lay_out_operand(rows * config.embedding, take),
          .normed_rotated = lay_out_operand(rotated_rows * config.embedding, take),
          .projected = take(rows * widths.projected * sizeof(float)),
          .unrotated = take(rotated_rows * widths.mixed * sizeof(float)),
          .mixed = lay_out_operand(rows * widths.mixed, take),
          .attention_partials = take(std::max(rows, kMaxAttentionParts) * partial_floats * sizeof(float))};
}

size_t heads_together(const AttentionConfig& shape) {
  size_t together = 8;
  while (shape.heads / shape.kv_heads % together != 0) --together;
  return together;
}

void write_batch(const Config& config, const Batch& batch, std::span<const float> residual, KvPages& pages,
                 const BatchBuffers& host) {
  auto* segments = reinterpret_cast<SegmentRecord*>(host.segments.host);
  auto* places = reinterpret_cast<PlaceRecord*>(host.places.host);
  auto* addresses = reinterpret_cast<VkDeviceAddress*>(host.pages.host);
  std::memset(segments, 0, host.segments.size);
  size_t first_page = 0;
  size_t most_pages = 1;
  for (const Segment& segment : batch.segments) {
    *segments++ = {word(segment.slot), word(segment.first_row), word(segment.rows), word(segment.first_position)};
    for (size_t i = 0; i < segment.rows; ++i) *places++ = {word(segment.first_position + i), word(first_page)};
    for (const uint32_t page : segment.pages) addresses[first_page++] = pages.page(page).address;
    most_pages = std::max(most_pages, segment.pages.size());
  }
  const size_t splits =
      std::min({most_pages, kMaxAttentionSplits, std::max<size_t>(1, kMaxAttentionParts / batch.rows)});
  BatchBuffers::Header header{
      {word(config.attention.heads / heads_together(config.attention)), word(splits), word(batch.rows)},
      word(batch.head_rows.size())};
  std::copy(batch.head_rows.begin(), batch.head_rows.end(), header.head_rows.begin());
  store_unaligned(host.header.host, header);
  std::copy(batch.rope.begin(), batch.rope.end(), reinterpret_cast<float*>(host.rope.host));
  std::copy(residual.begin(), residual.end(), reinterpret_cast<float*>(host.residual.host));
}

}  // namespace shohin::vulkan
