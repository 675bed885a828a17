#include "vulkan/block_dispatches.h"

#include <algorithm>

#include "vulkan/arguments.h"
#include "vulkan/mixer_dispatches.h"

namespace shohin::vulkan {
namespace {

class BlockWriter {
 public:
  BlockWriter(const Residents& residents, size_t index, BlockRange range, const KernelChoice& choice)
      : residents_(residents),
        config_(residents.model.config()),
        workspace_(residents.workspace),
        resident_(residents.blocks.at(index)),
        block_(*resident_.block),
        index_(index),
        range_(range),
        choice_(choice) {}

  std::vector<Dispatch> write() && {
    prepare_inputs();
    const bool fused_swiglu = resident_.matrices.front().epilogue() == Epilogue::kSwiglu;
    for (const Matrix& matrix : inputs_of(resident_)) multiply(matrix, fused_swiglu ? mixed() : Destination{}, {});
    join();
    if (is_head()) {
      shortlist();
      return std::move(dispatches_);
    }
    if (block_.is_mixer()) {
      const auto own = block_.kind == BlockKind::kDeltaNet ? deltanet_dispatches : attention_dispatches;
      for (Dispatch& dispatch : own(residents_, resident_, choice_.rows, mixed()))
        dispatches_.push_back(std::move(dispatch));
    }
    const bool needs_swiglu = block_.kind == BlockKind::kFeedForward && !fused_swiglu;
    const Matrix& output = resident_.matrices.back();
    if (needs_swiglu || block_.output.rotated) {
      prepare(needs_swiglu ? Source::kSwiglu : Source::kPlain, block_.output.rotated,
              {workspace_.mixed, forms_for(output)});
      join();
    }
    if (gets_input_from_previous(index_ + 1)) {
      const ResidentBlock& next = residents_.blocks.at(index_ + 1);
      multiply(output, {workspace_.normed, input_forms(next, false)}, next.norm);
    } else {
      multiply(output, {}, {});
    }
    join();
    return std::move(dispatches_);
  }

 private:
  enum class Source : uint8_t { kNormed, kPlain, kSwiglu };

  static std::span<const Matrix> inputs_of(const ResidentBlock& resident) {
    return std::span(resident.matrices).first(resident.block->inputs.size());
  }

  bool is_head() const { return block_.kind == BlockKind::kHead; }

  // Operands and products are added to run side by side, until this.
  void join() { dispatches_.back().next = Dispatch::Next::kWaits; }

  size_t forms_for(const Matrix& matrix) const {
    if (!matrix.format() || choice_.family == Tier::kPortable) return kValuesForm;
    return choice_.family == Tier::kDot ? kCodesForm : kHalvesForm;
  }

  size_t input_forms(const ResidentBlock& resident, bool rotated) const {
    size_t forms = 0;
    for (const Matrix& matrix : inputs_of(resident)) forms |= matrix.stack().rotated == rotated ? forms_for(matrix) : 0;
    return forms;
  }

  // The head takes only some rows, so it gathers its own input.
  bool gets_input_from_previous(size_t index) const {
    return index > range_.first && index < range_.end && index != residents_.model.head_index() &&
           residents_.blocks.contains(index) && choice_.rows < kLargeBatch;
  }

  Destination mixed() const {
    if (block_.output.rotated) return {{.values = workspace_.unrotated}, kValuesForm};
    return {workspace_.mixed, forms_for(resident_.matrices.back())};
  }

  VkDeviceAddress row_count() const {
    using Header = BatchBuffers::Header;
    return workspace_.batch.header.address + (is_head() ? offsetof(Header, head_row_count) : offsetof(Header, rows));
  }

  void prepare_inputs() {
    const size_t plain = gets_input_from_previous(index_) ? 0 : input_forms(resident_, false);
    const size_t rotated = input_forms(resident_, true);
    if (plain != 0) prepare(Source::kNormed, false, {workspace_.normed, plain});
    if (rotated != 0) prepare(Source::kNormed, true, {workspace_.normed_rotated, rotated});
    if (!dispatches_.empty()) join();
  }

  void prepare(Source source, bool rotated, const Destination& destination) {
    const size_t width = source == Source::kNormed ? config_.embedding : block_.output.columns;
    const size_t hadamard = rotated ? residents_.model.rotation().block_size : 0;
    const size_t columns = std::max<size_t>(1024, hadamard);
    const Region& from = source == Source::kNormed  ? workspace_.batch.residual
                         : source == Source::kPlain ? workspace_.unrotated
                                                    : workspace_.projected;
    const PrepareArguments arguments{
        .operand = OperandArgument(destination.buffers),
        .source = from.address,
        .norm = resident_.norm.address,
        .signs = rotated ? residents_.signs.at(width).address : 0,
        .row_count = row_count(),
        .source_rows = workspace_.batch.header.address + offsetof(BatchBuffers::Header, head_rows),
        .width = static_cast<uint32_t>(width)};
    const Kernel kernel{"prepare",
                        {columns > 1024 ? 512U : 256U, destination.forms, static_cast<size_t>(source), columns,
                         hadamard, size_t{is_head()}}};
    dispatches_.push_back({.kernel = kernel,
                           .arguments = packed(arguments),
                           .grid = {ceil_div(width, columns), choice_.rows, 1},
                           .next = Dispatch::Next::kRunsBeside,
                           .name = fmt::format("{} {}", rotated ? "rotate" : "prepare", width)});
  }

  std::string product_name(const Matrix& matrix) const {
    const Stack& stack = matrix.stack();
    return fmt::format("{}{} {}x{} {}", name_of(block_.kind),
                       matrix.epilogue() == Epilogue::kAdd ? " out"
                       : is_head()                         ? ""
                                                           : " in",
                       stack.rows, stack.columns, gguf::info(stack.type).name);
  }

  void multiply(const Matrix& matrix, const Destination& next, const Region& next_norm) {
    const Stack& stack = matrix.stack();
    const bool adds = matrix.epilogue() == Epilogue::kAdd;
    const OperandBuffers& operand = adds            ? workspace_.mixed
                                    : stack.rotated ? workspace_.normed_rotated
                                                    : workspace_.normed;
    const Region& outputs = adds        ? workspace_.batch.residual
                            : is_head() ? workspace_.head.logits
                                        : workspace_.projected;
    const size_t stride = adds                                     ? config_.embedding
                          : matrix.epilogue() == Epilogue::kSwiglu ? config_.feed_forward
                                                                   : block_.projected_width();
    const Product product{matrix, choice_.rows, stride, choice_.family};
    const std::string name = product_name(matrix);
    const ProductShape shape = choice_.pick(name, shapes_for(product, residents_.abilities));
    for (const Matrix::Piece& piece : matrix.pieces()) {
      const size_t rows =
          std::min(piece.tiles * matrix.tile_rows(), stack.rows - piece.first_tile * matrix.tile_rows());
      const ProductArguments arguments{
          .operand = OperandArgument(operand),
          .next = OperandArgument(next.buffers),
          .weights = piece.weights.address,
          .scales = piece.scales.address,
          .outputs = outputs.address,
          .next_norm = next_norm.address,
          .row_count = row_count(),
          .rows = static_cast<uint32_t>(rows),
          .first_output = static_cast<uint32_t>(stack.first_output + piece.first_tile * matrix.tile_outputs()),
          .output_stride = static_cast<uint32_t>(stride),
          .epsilon = config_.epsilon};
      dispatches_.push_back(
          {.kernel = product_kernel(product, shape, next.forms, residents_.abilities),
           .arguments = packed(arguments),
           .grid = {choice_.rows / shape.tokens, ceil_div(rows, shape.tile), 1},
           .next = Dispatch::Next::kRunsBeside,
           .name = name,
           .variant = shape.name(),
           .work = {.bytes = piece.weights.size + piece.scales.size, .weights = rows * stack.columns}});
    }
  }

  void shortlist() {
    const HeadBuffers& head = workspace_.head;
    const auto vocabulary = static_cast<uint32_t>(config_.vocabulary);
    const Kernel summarize{"summarize", {64, kLogitRun}};
    dispatches_.push_back(
        {.kernel = summarize,
         .arguments = packed(SummaryArguments{head.logits.address, head.summaries.address, vocabulary}),
         .grid = {ceil_div(vocabulary, kLogitRun), choice_.rows, 1},
         .name = "summarize"});
    const ShortlistArguments arguments{head.logits.address, head.summaries.address,
                                       residents_.mailbox.shortlists.address, vocabulary};
    const Kernel list{"shortlist", {512, kLogitRun, ShortlistRecord::kWanted, ShortlistRecord::kCapacity}};
    dispatches_.push_back(
        {.kernel = list, .arguments = packed(arguments), .grid = {choice_.rows, 1, 1}, .name = "shortlist"});
  }

  const Residents& residents_;
  const Config& config_;
  const Workspace& workspace_;
  const ResidentBlock& resident_;
  const Block& block_;
  size_t index_;
  BlockRange range_;
  const KernelChoice& choice_;
  std::vector<Dispatch> dispatches_;
};

Dispatch copy_parts(const Residents& residents, size_t rows, const BatchBuffers& from, const BatchBuffers& to,
                    size_t parts) {
  constexpr size_t kThreads = 256;
  constexpr size_t kMostWorkgroups = 256;
  const size_t workgroups = ceil_div(rows * residents.model.config().embedding / 4, kThreads);
  const Kernel kernel{"copy_parts", {kThreads}};
  return {.kernel = kernel,
          .arguments =
              packed(CopyArguments{from.extents.address, to.extents.address, residents.mailbox.batch.extents.address}),
          .grid = {std::min(workgroups, kMostWorkgroups), parts, 1},
          .next = Dispatch::Next::kReadsGrids,
          .name = "copy_parts"};
}

}  // namespace

std::vector<Dispatch> block_dispatches(const Residents& residents, size_t index, BlockRange range,
                                       const KernelChoice& choice) {
  return BlockWriter(residents, index, range, choice).write();
}

Dispatch fetch_batch(const Residents& residents, size_t rows) {
  return copy_parts(residents, rows, residents.mailbox.batch, residents.workspace.batch, BatchBuffers::kParts);
}

Dispatch return_residual(const Residents& residents, size_t rows) {
  return copy_parts(residents, rows, residents.workspace.batch, residents.mailbox.batch, 1);
}

}  // namespace shohin::vulkan
