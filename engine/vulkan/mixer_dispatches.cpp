#include "vulkan/mixer_dispatches.h"

#include <numeric>

#include "vulkan/arguments.h"

namespace shohin::vulkan {
namespace {

static_assert(glsl::PAGE_TOKENS == kPageTokens);

// How a workgroup of shaders/flash_attention_coopmat.comp divides its work among subgroups.
struct FlashShape {
  size_t queries = 0;  // 0 if that shader cannot run.
  size_t shares = 0;   // Of the head's dimensions.
};

FlashShape flash_shape(const MixerContext& context, size_t rows) {
  const DeviceFeatures& features = context.features;
  const CacheConfig& cache_config = context.cache_config;
  const size_t side = features.matrix_side;
  if (side == 0 || cache_config.keys == KvType::kF32 || cache_config.values == KvType::kF32) return {};
  const size_t head_dim = context.config.attention.head_dim;
  // The kernel is bound by latency, so a workgroup has as many subgroups as fit. Each pair is a number of matrices of
  // queries and a number of shares.
  constexpr size_t kMaxThreads = 512;
  constexpr std::array<std::pair<size_t, size_t>, 4> kShapes = {{{3, 4}, {2, 4}, {1, 8}, {1, 4}}};
  for (const auto& [matrices, shares] : kShapes) {
    if ((matrices > 1 && rows < 4) || matrices * shares * features.subgroup > kMaxThreads) continue;
    const FlashShape shape{matrices * side, std::gcd(shares, head_dim / side)};
    // These are the sizes of the shader's `tile`, and of a query's `scores`, `weights` and `shrinks`.
    const size_t tile_bytes = glsl::KV_TILE * (2 * head_dim + 16);
    const size_t query_bytes = shape.shares * (4 * size_t{glsl::KV_TILE} + 16) + (2 * size_t{glsl::KV_TILE} + 16) + 4;
    if (tile_bytes + shape.queries * query_bytes <= features.shared_bytes) return shape;
  }
  return {};
}

}  // namespace

QueryTile query_tile(const MixerContext& context, size_t rows) {
  const AttentionConfig& shape = context.config.attention;
  size_t num_heads = 8;
  while (shape.num_heads / shape.num_kv_heads % num_heads != 0) --num_heads;
  return {num_heads, std::max<size_t>(1, flash_shape(context, rows).queries / num_heads)};
}

std::vector<Dispatch> deltanet_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                          size_t rows, const Destination& destination, bool short_segments) {
  const Config& config = context.config;
  const DeltaNetConfig& shape = config.deltanet;
  const Workspace& workspace = context.workspace;
  const DeltaNetArguments arguments{.next = OperandArgument(destination.buffers),
                                    .projected = workspace.projected.address,
                                    .scanned = workspace.mixer_scratch.address,
                                    .state_slots = device_sublayer.state_slots.address,
                                    .batch = workspace.batch.header.address,
                                    .places = workspace.batch.places.address,
                                    .segments = workspace.batch.segments.address,
                                    .taps = device_sublayer.convolution.address,
                                    .decay_rate = device_sublayer.decay_rate.address,
                                    .decay_bias = device_sublayer.decay_bias.address,
                                    .head_norm = device_sublayer.head_norm.address,
                                    .epsilon = config.rms_norm_eps};
  // The three kernels for large batches read `projected` four floats at a time, which an odd head count would misalign.
  const bool scans = rows >= kLargeBatch && !short_segments && shape.num_value_heads % 2 == 0;
  const size_t subgroup = scans ? context.features.subgroup : 0;
  const auto step = [&](std::string_view shader, size_t threads, const Constants& own, Grid grid, Work work) {
    const Kernel kernel{shader,
                        {{glsl::THREADS_ID, threads},
                         {glsl::FORMS_ID, destination.forms},
                         {glsl::HEAD_DIM_ID, shape.head_dim},
                         {glsl::KEY_HEADS_ID, shape.num_key_heads},
                         {glsl::VALUE_HEADS_ID, shape.num_value_heads},
                         {glsl::GROUPS_HEADS_ID, device_sublayer.sublayer->groups_heads}},
                        subgroup};
    return Dispatch{.kernel = kernel.with(own),
                    .arguments = packed(arguments),
                    .grid = grid,
                    .name = profile_name(shader),
                    .work = work};
  };
  const size_t sequences = std::min(rows, context.cache_config.slots);
  const Work state{.bytes_per_sequence = 2 * cache_entry_bytes(config, SublayerKind::kDeltaNet, context.cache_config)};
  if (subgroup == 0) {
    // More tokens at a time would not fit the shared memory that every device has.
    const Constants own = {{glsl::ROWS_ID, std::min<size_t>(rows, 4)}};
    return {step("deltanet", 4 * shape.head_dim, own, {shape.num_value_heads, sequences, 1}, state)};
  }

  constexpr size_t kThreads = 128;
  constexpr size_t kRowsTogether = 8;
  constexpr size_t kLanes = 8;
  const size_t lanes = std::gcd(subgroup, shape.head_dim / 4);
  return {step("deltanet_inputs", kThreads, {{glsl::LANES_ID, lanes}, {glsl::ROWS_ID, kRowsTogether}},
               {ceil_div(shape.channels() / shape.head_dim * lanes, kThreads), rows / kRowsTogether, 1}, {}),
          step("deltanet_scan", kThreads, {{glsl::LANES_ID, kLanes}},
               {shape.width() / (kThreads / kLanes), sequences, 1}, state),
          step("deltanet_outputs", kThreads, {{glsl::LANES_ID, kLanes}},
               {ceil_div(kLanes * shape.num_value_heads, kThreads), rows, 1}, {})};
}

std::vector<Dispatch> attention_dispatches(const MixerContext& context, const DeviceSublayer& device_sublayer,
                                           size_t rows, const Destination& destination, size_t slices) {
  const Config& config = context.config;
  const AttentionConfig& shape = config.attention;
  const CacheConfig& cache_config = context.cache_config;
  const BatchBuffers& batch = context.workspace.batch;
  AttentionArguments arguments{.next = OperandArgument(destination.buffers),
                               .projected = context.workspace.projected.address,
                               .partials = context.workspace.mixer_scratch.address,
                               .batch = batch.header.address,
                               .places = batch.places.address,
                               .runs = batch.runs.address,
                               .pages = batch.pages.address,
                               .rope = batch.rope.address,
                               .query_norm = device_sublayer.query_norm.address,
                               .key_norm = device_sublayer.key_norm.address,
                               .first_word = static_cast<uint32_t>(device_sublayer.page_offset / sizeof(uint32_t)),
                               .epsilon = config.rms_norm_eps,
                               .slices = static_cast<uint32_t>(slices)};
  const auto step = [&](std::string_view shader, size_t threads, size_t forms, const Constants& own, Grid grid) {
    const Kernel kernel{shader,
                        {{glsl::THREADS_ID, threads},
                         {glsl::FORMS_ID, forms},
                         {glsl::HEAD_DIM_ID, shape.head_dim},
                         {glsl::HEADS_ID, shape.num_heads},
                         {glsl::KV_HEADS_ID, shape.num_kv_heads},
                         {glsl::GATED_ID, shape.gated},
                         {glsl::KEY_BITS_ID, bits_of(cache_config.keys)},
                         {glsl::VALUE_BITS_ID, bits_of(cache_config.values)}}};
    return Dispatch{
        .kernel = kernel.with(own), .arguments = packed(arguments), .grid = grid, .name = profile_name(shader)};
  };
  const size_t together = query_tile(context, rows).num_heads;
  Dispatch scores = step("attention_scores", 256, 0, {{glsl::TOGETHER_ID, together}}, {});
  if (const FlashShape flash = flash_shape(context, rows); flash.queries > 0) {
    const size_t subgroups = flash.queries / context.features.matrix_side * flash.shares;
    scores = step("flash_attention_coopmat", subgroups * context.features.subgroup, 0,
                  {{glsl::TOGETHER_ID, together}, {glsl::QUERIES_ID, flash.queries}}, {});
    scores.kernel = context.features.cooperative(scores.kernel);
  }
  scores.indirect_grid = batch.header;
  scores.work.bytes_per_position =
      cache_entry_bytes(config, SublayerKind::kAttention, cache_config) / kPageTokens / slices;
  scores.work.attention_share = 1.0 / static_cast<double>(slices);
  const size_t quads = shape.head_dim / 4;
  const size_t merge_lanes = rows < 8 ? 8 : 1;
  std::vector<Dispatch> dispatches = {step("rope_kv_store", quads, 0,
                                           {{glsl::ROTATED_ID, shape.rope.dimensions},
                                            {glsl::ADJACENT_PAIRS_ID, shape.rope.adjacent_pairs},
                                            {glsl::NORMALIZES_ID, shape.normalizes_heads}},
                                           {shape.num_heads + shape.num_kv_heads, rows, 1})};
  for (; arguments.slice < slices; ++arguments.slice) {
    scores.arguments = packed(arguments);
    dispatches.push_back(scores);
  }
  dispatches.push_back(step("attention_merge", merge_lanes * quads, destination.forms,
                            {{glsl::MAX_SPLITS_ID, kMaxAttentionSplits}}, {shape.num_heads, rows, 1}));
  return dispatches;
}

}  // namespace shohin::vulkan
