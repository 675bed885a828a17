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
          take(round_up(rows, 8) * width / 32 * 2 * sizeof(float)), take(values / 32 * sizeof(float))};
}

size_t max_logits_rows(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config) {
  return sublayers.back() == model.head_index() ? std::min(bucket_of(cache_config.max_batch_tokens), kMaxLogitsRows)
                                                : 0;
}

HeadBuffers lay_out_head(const Config& config, size_t rows, const TakeMemory& take) {
  return {take(rows * config.vocab_size * sizeof(float)),
          take(rows * ceil_div(config.vocab_size, kLogitRun) * sizeof(RunSummary))};
}

}  // namespace

BatchBuffers lay_out_batch(const Config& config, const CacheConfig& cache_config, const TakeMemory& take) {
  const size_t rows = bucket_of(cache_config.max_batch_tokens);
  const std::array<size_t, 1 + BatchBuffers::kParts> sizes = {
      BatchBuffers::kParts * sizeof(RangeRecord),
      rows * config.hidden_size * sizeof(float),
      sizeof(BatchBuffers::Header),
      cache_config.slots * sizeof(SegmentRecord),
      rows * sizeof(PlaceRecord),
      rows * sizeof(RangeRecord),
      rows * config.attention.rope.dimensions * sizeof(float),
      cache_config.slots * cache_config.pages * sizeof(VkDeviceAddress)};
  std::array<size_t, sizes.size() + 1> starts{};
  for (size_t i = 0; i < sizes.size(); ++i) starts[i + 1] = starts[i] + round_up(sizes[i], Arena::kAlignment);
  const Region whole = take(starts.back());
  const auto part = [&](size_t i) { return whole.part(starts[i], sizes[i]); };
  return {part(0), part(1), part(2), part(3), part(4), part(5), part(6), part(7)};
}

Workspace lay_out_workspace(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                            const TakeMemory& take) {
  const Config& config = model.config();
  const ActivationWidths widths = activation_widths(model, sublayers);
  const size_t rows = bucket_of(cache_config.max_batch_tokens);
  const size_t rotated_rows = model.hadamard().version != 0 ? rows : 0;
  const size_t partials =
      std::max(rows, kMaxAttentionParts) * config.attention.num_heads * (config.attention.head_dim + 4);
  const size_t scanned = rows * (config.deltanet.channels() + 2 * config.deltanet.num_value_heads);
  return {.batch = lay_out_batch(config, cache_config, take),
          .head = lay_out_head(config, max_logits_rows(model, sublayers, cache_config), take),
          .normed = lay_out_operand(rows, config.hidden_size, take),
          .normed_rotated = lay_out_operand(rotated_rows, config.hidden_size, take),
          .projected = take(rows * widths.projected * sizeof(float)),
          .unrotated = take(rotated_rows * widths.mixed * sizeof(float)),
          .mixed = lay_out_operand(rows, widths.mixed, take),
          .mixer_scratch = take(std::max(partials, scanned) * sizeof(float))};
}

StagingBuffers lay_out_staging(const Model& model, std::span<const size_t> sublayers, const CacheConfig& cache_config,
                               const TakeMemory& take) {
  const size_t num_logits_rows = max_logits_rows(model, sublayers, cache_config);
  return {lay_out_batch(model.config(), cache_config, take), lay_out_head(model.config(), num_logits_rows, take),
          take(num_logits_rows * sizeof(TopKRecord))};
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
  size_t max_pages = 1;
  for (const Segment& segment : batch.segments) {
    *segments++ = {word(segment.slot), word(segment.first_row), word(segment.num_tokens), word(segment.first_position)};
    for (size_t i = 0; i < segment.num_tokens; ++i)
      *places++ = {word(segment.first_position + i), word(page_count), word(segment.slot), word(i)};
    for (size_t i = 0; i < segment.num_tokens; i += tile.rows)
      runs[run_count++] = {word(segment.first_row + i), word(std::min(tile.rows, segment.num_tokens - i))};
    for (const uint32_t page : segment.pages) addresses[page_count++] = pages.page(page).address;
    max_pages = std::max(max_pages, segment.pages.size());
  }
  const size_t affordable = std::min(kMaxAttentionParts / std::max<size_t>(batch.num_tokens, 1),
                                     kMaxAttentionSplits / std::max<size_t>(run_count, 1));
  const size_t splits = std::clamp<size_t>(affordable, 1, max_pages);
  BatchBuffers::Header header{{word(config.attention.num_heads / tile.num_heads), word(splits), word(run_count)},
                              word(batch.num_tokens),
                              word(batch.logits_indices.size())};
  std::copy(batch.logits_indices.begin(), batch.logits_indices.end(), header.logits_indices.begin());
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
                 extent(host.segments, host.segments.size), extent(host.places, batch.num_tokens * sizeof(PlaceRecord)),
                 extent(host.runs, run_count * sizeof(RangeRecord)),
                 extent(host.rope, batch.rope.size() * sizeof(float)),
                 extent(host.pages, page_count * sizeof(VkDeviceAddress))});
}

}  // namespace shohin::vulkan
