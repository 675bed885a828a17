#include "vulkan/mixer_dispatches.h"

#include <numeric>

#include "vulkan/arguments.h"

namespace shohin::vulkan {
namespace {

// The queries of shaders/flash_attention_coopmat.comp, or 0 where it cannot run.
size_t matrix_queries(const DeviceModel& device_model, size_t rows) {
  const DeviceFeatures& features = device_model.features;
  const CacheConfig& cache_config = device_model.cache_config;
  if (features.matrix_side == 0 || cache_config.keys != KvType::kF16 || cache_config.values != KvType::kF16) return 0;
  if (rows < kLargeBatch) return features.matrix_side;
  constexpr size_t kMaxMatrices = 3;
  const size_t bytes_per_query = 2 * device_model.model.config().attention.head_dim + 6 * kPageTokens + 52;
  return std::min(kMaxMatrices, features.shared_bytes / bytes_per_query / features.matrix_side) * features.matrix_side;
}

}  // namespace

QueryTile query_tile(const DeviceModel& device_model, size_t rows) {
  const AttentionConfig& shape = device_model.model.config().attention;
  size_t num_heads = 8;
  while (shape.num_heads / shape.num_kv_heads % num_heads != 0) --num_heads;
  return {num_heads, std::max<size_t>(1, matrix_queries(device_model, rows) / num_heads)};
}

std::vector<Dispatch> deltanet_dispatches(const DeviceModel& device_model, const DeviceSublayer& device_sublayer,
                                          size_t rows, const Destination& destination) {
  const Config& config = device_model.model.config();
  const DeltaNetConfig& shape = config.deltanet;
  const Workspace& workspace = device_model.workspace;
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
  // Those kernels read rows of `projected` in quads.
  const size_t subgroup = rows >= kLargeBatch && shape.num_value_heads % 2 == 0 ? device_model.features.subgroup : 0;
  const auto step = [&](std::string_view shader, size_t threads, std::initializer_list<size_t> own, Grid grid,
                        Work work) {
    Kernel kernel{shader,
                  {threads, destination.forms, shape.head_dim, shape.num_key_heads, shape.num_value_heads,
                   size_t{device_sublayer.sublayer->groups_heads}},
                  subgroup};
    kernel.constants.insert(kernel.constants.end(), own);
    return Dispatch{
        .kernel = kernel, .arguments = packed(arguments), .grid = grid, .name = profile_name(shader), .work = work};
  };
  const size_t sequences = std::min(rows, device_model.cache_config.slots);
  const Work state{.bytes_per_sequence =
                       2 * cache_entry_bytes(config, SublayerKind::kDeltaNet, device_model.cache_config)};
  if (subgroup == 0) return {step("deltanet", 4 * shape.head_dim, {}, {shape.num_value_heads, sequences, 1}, state)};

  constexpr size_t kThreads = 128;
  constexpr size_t kRowsTogether = 8;
  constexpr size_t kLanes = 8;
  const size_t lanes = std::gcd(subgroup, shape.head_dim / 4);
  return {
      step("deltanet_inputs", kThreads, {lanes, kRowsTogether},
           {ceil_div(shape.channels() / shape.head_dim * lanes, kThreads), rows / kRowsTogether, 1}, {}),
      step("deltanet_scan", kThreads, {kLanes}, {shape.width() / (kThreads / kLanes), sequences, 1}, state),
      step("deltanet_outputs", kThreads, {kLanes}, {ceil_div(kLanes * shape.num_value_heads, kThreads), rows, 1}, {})};
}

std::vector<Dispatch> attention_dispatches(const DeviceModel& device_model, const DeviceSublayer& device_sublayer,
                                           size_t rows, const Destination& destination) {
  const Config& config = device_model.model.config();
  const AttentionConfig& shape = config.attention;
  const CacheConfig& cache_config = device_model.cache_config;
  const BatchBuffers& batch = device_model.workspace.batch;
  const AttentionArguments arguments{
      .next = OperandArgument(destination.buffers),
      .projected = device_model.workspace.projected.address,
      .partials = device_model.workspace.mixer_scratch.address,
      .batch = batch.header.address,
      .places = batch.places.address,
      .runs = batch.runs.address,
      .pages = batch.pages.address,
      .rope = batch.rope.address,
      .query_norm = device_sublayer.query_norm.address,
      .key_norm = device_sublayer.key_norm.address,
      .first_word = static_cast<uint32_t>(device_sublayer.page_offset / sizeof(uint32_t)),
      .epsilon = config.rms_norm_eps};
  const auto step = [&](std::string_view shader, size_t threads, size_t forms, std::initializer_list<size_t> own,
                        Grid grid) {
    Kernel kernel{shader,
                  {threads, forms, shape.head_dim, shape.num_heads, shape.num_kv_heads, size_t{shape.gated},
                   bits_of(cache_config.keys), bits_of(cache_config.values)}};
    kernel.constants.insert(kernel.constants.end(), own);
    return Dispatch{.kernel = kernel, .arguments = packed(arguments), .grid = grid, .name = profile_name(shader)};
  };
  const size_t together = query_tile(device_model, rows).num_heads;
  Dispatch scores = step("attention_scores", 256, 0, {together}, {});
  if (const size_t queries = matrix_queries(device_model, rows); queries > 0) {
    scores = step("flash_attention_coopmat", 4 * device_model.features.subgroup, 0, {together, queries}, {});
    scores.kernel = device_model.features.cooperative(scores.kernel);
  }
  scores.indirect_grid = batch.header;
  scores.work.bytes_per_position = cache_entry_bytes(config, SublayerKind::kAttention, cache_config) / kPageTokens;
  const size_t quads = shape.head_dim / 4;
  const size_t merge_lanes = rows < 8 ? 8 : 1;
  return {step("rope_kv_store", quads, 0,
               {shape.rope.dimensions, size_t{shape.rope.adjacent_pairs}, size_t{shape.normalizes_heads}},
               {shape.num_heads + shape.num_kv_heads, rows, 1}),
          scores,
          step("attention_merge", merge_lanes * quads, destination.forms, {kMaxAttentionSplits},
               {shape.num_heads, rows, 1})};
}

}  // namespace shohin::vulkan
