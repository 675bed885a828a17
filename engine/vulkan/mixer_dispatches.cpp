#include "vulkan/mixer_dispatches.h"

#include <numeric>

#include "vulkan/arguments.h"

namespace shohin::vulkan {
namespace {

// The queries of shaders/attention_matrix.comp, or 0 where it cannot run.
size_t matrix_queries(const Residents& residents, size_t rows) {
  const Abilities& abilities = residents.abilities;
  const Capacity& capacity = residents.capacity;
  if (abilities.matrix_side == 0 || capacity.keys != KvType::kF16 || capacity.values != KvType::kF16) return 0;
  if (rows < kLargeBatch) return abilities.matrix_side;
  constexpr size_t kMostMatrices = 3;
  const size_t bytes_a_query = 2 * residents.model.config().attention.head_size + 6 * kPageTokens + 52;
  return std::min(kMostMatrices, abilities.shared_bytes / bytes_a_query / abilities.matrix_side) *
         abilities.matrix_side;
}

}  // namespace

QueryTile query_tile(const Residents& residents, size_t rows) {
  const AttentionConfig& shape = residents.model.config().attention;
  size_t heads = 8;
  while (shape.heads / shape.kv_heads % heads != 0) --heads;
  return {heads, std::max<size_t>(1, matrix_queries(residents, rows) / heads)};
}

std::vector<Dispatch> deltanet_dispatches(const Residents& residents, const ResidentBlock& resident, size_t rows,
                                          const Destination& destination) {
  const Config& config = residents.model.config();
  const DeltaNetConfig& shape = config.deltanet;
  const Workspace& workspace = residents.workspace;
  const DeltaNetArguments arguments{.next = OperandArgument(destination.buffers),
                                    .projected = workspace.projected.address,
                                    .scanned = workspace.mixer_scratch.address,
                                    .cells = resident.cells.address,
                                    .batch = workspace.batch.header.address,
                                    .places = workspace.batch.places.address,
                                    .segments = workspace.batch.segments.address,
                                    .taps = resident.convolution.address,
                                    .decay_rate = resident.decay_rate.address,
                                    .decay_bias = resident.decay_bias.address,
                                    .head_norm = resident.head_norm.address,
                                    .epsilon = config.epsilon};
  // Those kernels read rows of `projected` in quads.
  const size_t subgroup = rows >= kLargeBatch && shape.value_heads % 2 == 0 ? residents.abilities.subgroup : 0;
  const auto step = [&](std::string_view shader, size_t threads, std::initializer_list<size_t> own, Grid grid,
                        Work work) {
    Kernel kernel{shader,
                  {threads, destination.forms, shape.head_size, shape.key_heads, shape.value_heads,
                   size_t{resident.block->groups_heads}},
                  subgroup};
    kernel.constants.insert(kernel.constants.end(), own);
    return Dispatch{
        .kernel = kernel, .arguments = packed(arguments), .grid = grid, .name = std::string(shader), .work = work};
  };
  const size_t sequences = std::min(rows, residents.capacity.slots);
  const Work state{.bytes_a_sequence = 2 * cell_bytes(config, BlockKind::kDeltaNet, residents.capacity)};
  if (subgroup == 0) return {step("deltanet", 4 * shape.head_size, {}, {shape.value_heads, sequences, 1}, state)};

  constexpr size_t kThreads = 128;
  constexpr size_t kRowsTogether = 8;
  constexpr size_t kLanes = 8;
  const size_t lanes = std::gcd(subgroup, shape.head_size / 4);
  return {step("deltanet_inputs", kThreads, {lanes, kRowsTogether},
               {ceil_div(shape.channels() / shape.head_size * lanes, kThreads), rows / kRowsTogether, 1}, {}),
          step("deltanet_scan", kThreads, {kLanes}, {shape.width() / (kThreads / kLanes), sequences, 1}, state),
          step("deltanet_outputs", kThreads, {kLanes}, {ceil_div(kLanes * shape.value_heads, kThreads), rows, 1}, {})};
}

std::vector<Dispatch> attention_dispatches(const Residents& residents, const ResidentBlock& resident, size_t rows,
                                           const Destination& destination) {
  const Config& config = residents.model.config();
  const AttentionConfig& shape = config.attention;
  const Capacity& capacity = residents.capacity;
  const BatchBuffers& batch = residents.workspace.batch;
  const AttentionArguments arguments{.next = OperandArgument(destination.buffers),
                                     .projected = residents.workspace.projected.address,
                                     .partials = residents.workspace.mixer_scratch.address,
                                     .batch = batch.header.address,
                                     .places = batch.places.address,
                                     .runs = batch.runs.address,
                                     .pages = batch.pages.address,
                                     .rope = batch.rope.address,
                                     .query_norm = resident.query_norm.address,
                                     .key_norm = resident.key_norm.address,
                                     .first_word = static_cast<uint32_t>(resident.page_offset / sizeof(uint32_t)),
                                     .epsilon = config.epsilon};
  const auto step = [&](std::string_view shader, size_t threads, size_t forms, std::initializer_list<size_t> own,
                        Grid grid) {
    Kernel kernel{shader,
                  {threads, forms, shape.head_size, shape.heads, shape.kv_heads, size_t{shape.gated},
                   bits_of(capacity.keys), bits_of(capacity.values)}};
    kernel.constants.insert(kernel.constants.end(), own);
    return Dispatch{.kernel = kernel, .arguments = packed(arguments), .grid = grid, .name = std::string(shader)};
  };
  const size_t together = query_tile(residents, rows).heads;
  Dispatch scores = step("attention_scores", 256, 0, {together}, {});
  if (const size_t queries = matrix_queries(residents, rows); queries > 0) {
    scores = step("attention_matrix", 4 * residents.abilities.subgroup, 0, {together, queries}, {});
    scores.kernel = residents.abilities.cooperative(scores.kernel);
  }
  scores.indirect_grid = batch.header;
  scores.work.bytes_a_position = cell_bytes(config, BlockKind::kAttention, capacity) / kPageTokens;
  const size_t quads = shape.head_size / 4;
  const size_t merge_lanes = rows < 8 ? 8 : 1;
  return {
      step("attention_store", quads, 0,
           {shape.rope.dimensions, size_t{shape.rope.adjacent_pairs}, size_t{shape.normalizes_heads}},
           {shape.heads + shape.kv_heads, rows, 1}),
      scores,
      step("attention_merge", merge_lanes * quads, destination.forms, {kMaxAttentionSplits}, {shape.heads, rows, 1})};
}

}  // namespace shohin::vulkan
