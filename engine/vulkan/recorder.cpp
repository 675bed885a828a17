#include "vulkan/recorder.h"

#include <algorithm>

#include "vulkan/arguments.h"
#include "vulkan/tuning.h"

namespace shohin::vulkan {
namespace {

constexpr size_t kThreads = 256;

size_t flag(bool value) { return value ? 1 : 0; }

}  // namespace

Recorder::Recorder(const Model& model, const Capacity& capacity, bool integer_dot, const Residents& residents,
                   Pipelines& pipelines, Shape shape)
    : model_(model),
      config_(model.config()),
      capacity_(capacity),
      integer_dot_(integer_dot && !capacity.exact),
      residents_(residents),
      workspace_(residents.workspace),
      pipelines_(pipelines),
      shape_(shape) {}

size_t Recorder::forms_for(const Matrix& matrix) const {
  return integer_dot_ && matrix.format() ? kCodesForm : kValuesForm;
}

size_t Recorder::input_forms(const ResidentBlock& resident, bool rotated) const {
  size_t forms = 0;
  for (const Matrix& matrix : std::span(resident.matrices).first(resident.block->inputs.size())) {
    if (matrix.stack().rotated == rotated) forms |= forms_for(matrix);
  }
  return forms;
}

// The head takes only some rows, so it gathers its own input.
bool Recorder::gets_input_from_previous(size_t index) const {
  return index > shape_.range.first && index < shape_.range.end && index != model_.head_index();
}

Recorder::Destination Recorder::mixer_destination(const ResidentBlock& resident) const {
  if (resident.block->output.rotated) return {{.values = workspace_.unrotated}, kValuesForm};
  return {workspace_.mixed, forms_for(resident.matrices.back())};
}

VkDeviceAddress Recorder::row_count_of(const ResidentBlock& resident) const {
  constexpr size_t kRows = offsetof(BatchBuffers::Header, attention_grid) + 2 * sizeof(uint32_t);
  return workspace_.batch.header.address + (is_head(resident) ? offsetof(BatchBuffers::Header, head_row_count) : kRows);
}

void Recorder::record(VkCommandBuffer commands, size_t index) {
  commands_ = commands;
  const ResidentBlock& resident = residents_.blocks.at(index);
  const Block& block = *resident.block;
  prepare_inputs(index);
  const bool fused_swiglu = resident.matrices.front().epilogue() == Epilogue::kSwiglu;
  for (const Matrix& matrix : std::span(resident.matrices).first(block.inputs.size())) {
    multiply(resident, matrix, fused_swiglu ? mixer_destination(resident) : Destination{}, {});
  }
  pipelines_.barrier(commands_);
  if (is_head(resident)) return summarize_logits();

  if (block.kind == BlockKind::kDeltaNet) deltanet(resident);
  if (block.kind == BlockKind::kAttention) attention(resident);
  const bool needs_swiglu = block.kind == BlockKind::kFeedForward && !fused_swiglu;
  if (needs_swiglu || block.output.rotated) {
    prepare(resident, needs_swiglu ? Source::kSwiglu : Source::kPlain, block.output.rotated,
            {workspace_.mixed, forms_for(resident.matrices.back())});
    pipelines_.barrier(commands_);
  }

  if (gets_input_from_previous(index + 1)) {
    const ResidentBlock& next = residents_.blocks.at(index + 1);
    multiply(resident, resident.matrices.back(), {workspace_.normed, input_forms(next, false)}, next.norm);
  } else {
    multiply(resident, resident.matrices.back(), {}, {});
  }
  pipelines_.barrier(commands_);
}

void Recorder::prepare_inputs(size_t index) {
  const ResidentBlock& resident = residents_.blocks.at(index);
  const size_t plain = gets_input_from_previous(index) ? 0 : input_forms(resident, false);
  const size_t rotated = input_forms(resident, true);
  if (plain != 0) prepare(resident, Source::kNormed, false, {workspace_.normed, plain});
  if (rotated != 0) prepare(resident, Source::kNormed, true, {workspace_.normed_rotated, rotated});
  if (plain != 0 || rotated != 0) pipelines_.barrier(commands_);
}

void Recorder::prepare(const ResidentBlock& resident, Source source, bool rotated, const Destination& destination) {
  const size_t width = source == Source::kNormed ? config_.embedding : resident.block->output.columns;
  const size_t hadamard = rotated ? model_.rotation().block_size : 0;
  const size_t columns = std::max(kThreads, hadamard);
  const Region& from = source == Source::kNormed  ? workspace_.batch.residual
                       : source == Source::kPlain ? workspace_.unrotated
                                                  : workspace_.projected;
  const PrepareArguments arguments{
      .operand = OperandArgument(destination.buffers),
      .source = from.address,
      .norm = resident.norm.address,
      .signs = rotated ? residents_.signs.at(width).address : 0,
      .row_count = row_count_of(resident),
      .source_rows = workspace_.batch.header.address + offsetof(BatchBuffers::Header, head_rows),
      .width = static_cast<uint32_t>(width)};
  const size_t threads = hadamard > 2 * kThreads ? 2 * kThreads : kThreads;
  const Kernel kernel{
      "prepare", {threads, destination.forms, static_cast<size_t>(source), columns, hadamard, flag(is_head(resident))}};
  pipelines_.dispatch(commands_, kernel, arguments, {ceil_div(width, columns), rows_of(resident), 1});
}

void Recorder::multiply(const ResidentBlock& resident, const Matrix& matrix, const Destination& next,
                        const Region& next_norm) {
  const Stack& stack = matrix.stack();
  const ProductShape shape = choose_product_shape(matrix, rows_of(resident), integer_dot_);
  Kernel kernel{"product_conventional",
                {shape.threads, next.forms, static_cast<size_t>(matrix.epilogue()), matrix.tile_rows(),
                 shape.thread_rows, shape.tokens, stack.columns}};
  if (const auto& format = matrix.format()) {
    kernel.shader = integer_dot_ ? "product_dot" : "product_portable";
    kernel.constants.insert(kernel.constants.end(), {format->bits, format->group, shape.in_flight});
  } else {
    const gguf::TypeInfo& type = gguf::info(stack.type);
    kernel.constants.insert(kernel.constants.end(), {type.id, type.block_weights, type.block_bytes});
  }

  const bool adds = matrix.epilogue() == Epilogue::kAdd;
  const OperandBuffers& operand = adds            ? workspace_.mixed
                                  : stack.rotated ? workspace_.normed_rotated
                                                  : workspace_.normed;
  const Region& outputs = adds                ? workspace_.batch.residual
                          : is_head(resident) ? workspace_.batch.logits
                                              : workspace_.projected;
  const size_t stride = adds                                     ? config_.embedding
                        : matrix.epilogue() == Epilogue::kSwiglu ? config_.feed_forward
                                                                 : resident.block->projected_width();
  for (const Matrix::Piece& piece : matrix.pieces()) {
    const size_t first = piece.first_tile * matrix.tile_outputs();
    const ProductArguments arguments{.operand = OperandArgument(operand),
                                     .next = OperandArgument(next.buffers),
                                     .weights = piece.weights.address,
                                     .scales = piece.scales.address,
                                     .outputs = outputs.address,
                                     .next_norm = next_norm.address,
                                     .row_count = row_count_of(resident),
                                     .rows = static_cast<uint32_t>(stack.rows - first),
                                     .first_output = static_cast<uint32_t>(stack.first_output + first),
                                     .output_stride = static_cast<uint32_t>(stride),
                                     .epsilon = config_.epsilon};
    pipelines_.dispatch(commands_, kernel, arguments, {rows_of(resident) / shape.tokens, piece.tiles, 1});
  }
}

void Recorder::deltanet(const ResidentBlock& resident) {
  const DeltaNetConfig& shape = config_.deltanet;
  const Destination destination = mixer_destination(resident);
  const DeltaNetArguments arguments{.next = OperandArgument(destination.buffers),
                                    .projected = workspace_.projected.address,
                                    .cells = resident.cells.address,
                                    .segments = workspace_.batch.segments.address,
                                    .taps = resident.convolution.address,
                                    .decay_rate = resident.decay_rate.address,
                                    .decay_bias = resident.decay_bias.address,
                                    .head_norm = resident.head_norm.address,
                                    .epsilon = config_.epsilon};
  const Kernel kernel{"deltanet",
                      {4 * shape.head_size, destination.forms, shape.head_size, shape.key_heads, shape.value_heads,
                       flag(resident.block->groups_heads)}};
  pipelines_.dispatch(commands_, kernel, arguments, {shape.value_heads, std::min(shape_.rows, capacity_.slots), 1});
  pipelines_.barrier(commands_);
}

void Recorder::attention(const ResidentBlock& resident) {
  const AttentionConfig& shape = config_.attention;
  const BatchBuffers& batch = workspace_.batch;
  const Destination destination = mixer_destination(resident);
  const AttentionArguments arguments{.next = OperandArgument(destination.buffers),
                                     .projected = workspace_.projected.address,
                                     .partials = workspace_.attention_partials.address,
                                     .grid = batch.header.address,
                                     .places = batch.places.address,
                                     .pages = batch.pages.address,
                                     .rope = batch.rope.address,
                                     .query_norm = resident.query_norm.address,
                                     .key_norm = resident.key_norm.address,
                                     .first_word = static_cast<uint32_t>(resident.page_offset / sizeof(uint32_t)),
                                     .epsilon = config_.epsilon};
  const auto step = [&](std::string_view shader, size_t threads, std::initializer_list<size_t> own, const auto& grid) {
    Kernel kernel{shader,
                  {threads, destination.forms, shape.head_size, shape.heads, shape.kv_heads, flag(shape.gated),
                   bits_of(capacity_.keys), bits_of(capacity_.values)}};
    kernel.constants.insert(kernel.constants.end(), own);
    pipelines_.dispatch(commands_, kernel, arguments, grid);
    pipelines_.barrier(commands_);
  };
  step("attention_store", shape.head_size / 4,
       {shape.rope.dimensions, flag(shape.rope.adjacent_pairs), flag(shape.normalizes_heads)},
       Grid{shape.heads + shape.kv_heads, shape_.rows, 1});
  step("attention_scores", kThreads, {heads_together(shape)}, batch.header);
  step("attention_merge", shape.head_size, {kMaxAttentionSplits}, Grid{shape.heads, shape_.rows, 1});
}

void Recorder::summarize_logits() {
  const SummaryArguments arguments{workspace_.batch.logits.address, workspace_.batch.summaries.address,
                                   static_cast<uint32_t>(config_.vocabulary)};
  pipelines_.dispatch(commands_, {"summarize", {64, kLogitRun}}, arguments,
                      {ceil_div(config_.vocabulary, kLogitRun), shape_.head_rows, 1});
}

}  // namespace shohin::vulkan
