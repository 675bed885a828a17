#include "vulkan/workspace.h"

#include <algorithm>

namespace shohin::vulkan {
namespace {

using SegmentRecord = std::array<uint32_t, 4>;
using PlaceRecord = std::array<uint32_t, 4>;
using RangeRecord = std::array<uint32_t, 2>;

constexpr size_t kCopiedTogether = 16;

uint32_t word(size_t value) { return static_cast<uint32_t>(value); }

OperandBuffers lay_out_operand(size_t rows, size_t width, const TakeMemory& take) {
  const size_t values = rows * width;
  return {take(values * sizeof(float)), take(round_up(rows, 16) * width * sizeof(uint16_t)),
          take(values / 32 * 2 * sizeof(float)), take(values / 32 * sizeof(float))};
}

// In one piece, so that an offset means the same on both sides.
BatchBuffers lay_out_batch(const Config& config, const Capacity& capacity, const TakeMemory& take) {
  const size_t rows = bucket_of(capacity.batch_rows);
  const std::array<size_t, 1 + BatchBuffers::kParts> sizes = {
      BatchBuffers::kParts * sizeof(RangeRecord),
      rows * config.embedding * sizeof(float),
      sizeof(BatchBuffers::Header),
      capacity.slots * sizeof(SegmentRecord),
      rows * sizeof(PlaceRecord),
      rows * sizeof(RangeRecord),
      rows * config.attention.rope.dimensions * sizeof(float),
      capacity.slots * capacity.pages * sizeof(VkDeviceAddress)};
  std::array<size_t, sizes.size() + 1> starts{};
  for (size_t i = 0; i < sizes.size(); ++i) starts[i + 1] = starts[i] + round_up(sizes[i], Arena::kAlignment);
  const Region whole = take(starts.back());
  const auto part = [&](size_t i) { return whole.part(starts[i], sizes[i]); };
  return {part(0), part(1), part(2), part(3), part(4), part(5), part(6), part(7)};
}

size_t most_head_rows(const Model& model, std::span<const size_t> blocks, const Capacity& capacity) {
  return blocks.back() == model.head_index() ? std::min(bucket_of(capacity.batch_rows), kMaxHeadRows) : 0;
}

HeadBuffers lay_out_head(const Config& config, size_t rows, const TakeMemory& take) {
  return {take(rows * config.vocabulary * sizeof(float)),
          take(rows * ceil_div(config.vocabulary, kLogitRun) * sizeof(RunSummary))};
}

}  // namespace

Workspace lay_out_workspace(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                            const TakeMemory& take) {
  const Config& config = model.config();
  const ActivationWidths widths = activation_widths(model, blocks);
  const size_t rows = bucket_of(capacity.batch_rows);
  const size_t rotated_rows = model.rotation().version != 0 ? rows : 0;
  const size_t partials =
      std::max(rows, kMaxAttentionParts) * config.attention.heads * (config.attention.head_size + 4);
  const size_t scanned = rows * (config.deltanet.channels() + 2 * config.deltanet.value_heads);
  return {.batch = lay_out_batch(config, capacity, take),
          .head = lay_out_head(config, most_head_rows(model, blocks, capacity), take),
          .normed = lay_out_operand(rows, config.embedding, take),
          .normed_rotated = lay_out_operand(rotated_rows, config.embedding, take),
          .projected = take(rows * widths.projected * sizeof(float)),
          .unrotated = take(rotated_rows * widths.mixed * sizeof(float)),
          .mixed = lay_out_operand(rows, widths.mixed, take),
          .mixer_scratch = take(std::max(partials, scanned) * sizeof(float))};
}

Mailbox lay_out_mailbox(const Model& model, std::span<const size_t> blocks, const Capacity& capacity,
                        const TakeMemory& take) {
  const size_t head_rows = most_head_rows(model, blocks, capacity);
  return {lay_out_batch(model.config(), capacity, take), lay_out_head(model.config(), head_rows, take),
          take(head_rows * sizeof(ShortlistRecord))};
}

void write_batch(const Config& config, const Batch& batch, std::span<const float> residual, QueryTile tile,
                 KvPages& pages, const BatchBuffers& host) {
  auto* segments = reinterpret_cast<SegmentRecord*>(host.segments.host);
  auto* places = reinterpret_cast<PlaceRecord*>(host.places.host);
  auto* runs = reinterpret_cast<RangeRecord*>(host.runs.host);
  auto* addresses = reinterpret_cast<VkDeviceAddress*>(host.pages.host);
  std::memset(segments, 0, host.segments.size);
  size_t page_count = 0;
  size_t run_count = 0;
  size_t most_pages = 1;
  for (const Segment& segment : batch.segments) {
    *segments++ = {word(segment.slot), word(segment.first_row), word(segment.rows), word(segment.first_position)};
    for (size_t i = 0; i < segment.rows; ++i)
      *places++ = {word(segment.first_position + i), word(page_count), word(segment.slot), word(i)};
    for (size_t i = 0; i < segment.rows; i += tile.rows)
      runs[run_count++] = {word(segment.first_row + i), word(std::min(tile.rows, segment.rows - i))};
    for (const uint32_t page : segment.pages) addresses[page_count++] = pages.page(page).address;
    most_pages = std::max(most_pages, segment.pages.size());
  }
  const size_t affordable = std::min(kMaxAttentionParts / std::max<size_t>(batch.rows, 1),
                                     kMaxAttentionSplits / std::max<size_t>(run_count, 1));
  const size_t splits = std::clamp<size_t>(affordable, 1, most_pages);
  BatchBuffers::Header header{{word(config.attention.heads / tile.heads), word(splits), word(run_count)},
                              word(batch.rows),
                              word(batch.head_rows.size())};
  std::copy(batch.head_rows.begin(), batch.head_rows.end(), header.head_rows.begin());
  store_unaligned(host.header.host, header);
  std::copy(batch.rope.begin(), batch.rope.end(), reinterpret_cast<float*>(host.rope.host));
  std::copy(residual.begin(), residual.end(), reinterpret_cast<float*>(host.residual.host));

  const auto extent = [&host](const Region& part, size_t bytes) {
    const size_t start = (part.offset - host.extents.offset) / kCopiedTogether;
    return RangeRecord{word(start), word(start + ceil_div(bytes, kCopiedTogether))};
  };
  store_unaligned(
      host.extents.host,
      std::array{extent(host.residual, residual.size_bytes()), extent(host.header, host.header.size),
                 extent(host.segments, host.segments.size), extent(host.places, batch.rows * sizeof(PlaceRecord)),
                 extent(host.runs, run_count * sizeof(RangeRecord)),
                 extent(host.rope, batch.rope.size() * sizeof(float)),
                 extent(host.pages, page_count * sizeof(VkDeviceAddress))});
}

}  // namespace shohin::vulkan
