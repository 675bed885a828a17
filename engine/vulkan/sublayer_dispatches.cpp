#include "vulkan/sublayer_dispatches.h"

#include <algorithm>

#include "vulkan/mixer_dispatches.h"
#include "vulkan/op_dispatches.h"

namespace shohin::vulkan {
namespace {

class SublayerWriter {
 public:
  SublayerWriter(const DeviceModel& device_model, size_t index, SublayerRange range, const KernelChoice& choice)
      : device_model_(device_model),
        config_(device_model.model.config()),
        workspace_(device_model.workspace),
        device_sublayer_(device_model.sublayers.at(index)),
        sublayer_(*device_sublayer_.sublayer),
        index_(index),
        range_(range),
        choice_(choice) {}

  std::vector<Dispatch> write(const MixerPlan& plan) && {
    prepare_inputs();
    const bool fused_swiglu = device_sublayer_.matrices.front().epilogue() == Epilogue::kSwiglu;
    const auto first_matmul = static_cast<ptrdiff_t>(dispatches_.size());
    for (const Matrix& matrix : inputs_of(device_sublayer_))
      multiply(matrix, fused_swiglu ? mixed() : Destination{}, {});
    // A small matmul that starts first runs beside the large one. Otherwise it would wait for room on the GPU.
    std::sort(dispatches_.begin() + first_matmul, dispatches_.end(),
              [](const Dispatch& a, const Dispatch& b) { return a.work.weights < b.work.weights; });
    join();
    if (is_head()) {
      top_k();
      return std::move(dispatches_);
    }
    if (sublayer_.is_mixer()) {
      const MixerContext context = device_model_.mixer_context();
      std::ranges::move(
          sublayer_.kind == SublayerKind::kDeltaNet
              ? deltanet_dispatches(context, device_sublayer_, choice_.rows, mixed(), plan.short_segments)
              : attention_dispatches(context, device_sublayer_, choice_.rows, mixed(), plan.attention_slices),
          std::back_inserter(dispatches_));
    }
    const bool needs_swiglu = sublayer_.kind == SublayerKind::kFeedForward && !fused_swiglu;
    const Matrix& output = device_sublayer_.matrices.back();
    if (needs_swiglu || sublayer_.output.rotated) {
      prepare(needs_swiglu ? Source::kSwiglu : Source::kPlain, sublayer_.output.rotated,
              {workspace_.mixed, forms_for(output)});
      join();
    }
    if (gets_input_from_previous(index_ + 1)) {
      const DeviceSublayer& next = device_model_.sublayers.at(index_ + 1);
      multiply(output, {workspace_.normed, input_forms(next, false)}, next.norm);
    } else {
      multiply(output, {}, {});
    }
    join();
    return std::move(dispatches_);
  }

 private:
  using Source = PrepareOp::Source;

  static std::span<const Matrix> inputs_of(const DeviceSublayer& device_sublayer) {
    return std::span(device_sublayer.matrices).first(device_sublayer.sublayer->inputs.size());
  }

  bool is_head() const { return sublayer_.kind == SublayerKind::kHead; }

  // Dispatches of prepare() and multiply() may overlap each other. This makes the next one wait for them all.
  void join() { dispatches_.back().next = Dispatch::Next::kWaits; }

  size_t forms_for(const Matrix& matrix) const { return form_of(choice_.family, matrix.fused().type); }

  size_t input_forms(const DeviceSublayer& device_sublayer, bool rotated) const {
    size_t forms = 0;
    for (const Matrix& matrix : inputs_of(device_sublayer))
      forms |= matrix.fused().rotated == rotated ? forms_for(matrix) : 0;
    return forms;
  }

  // Whether the sublayer before writes this one's operand. The head needs only some tokens, so it gathers its own.
  bool gets_input_from_previous(size_t index) const {
    return index > range_.first && index < range_.end && index != device_model_.model.head_index() &&
           device_model_.sublayers.contains(index) && choice_.rows < kLargeBatch;
  }

  Destination mixed() const {
    if (sublayer_.output.rotated) return {{.values = workspace_.unrotated}, kValuesForm};
    return {workspace_.mixed, forms_for(device_sublayer_.matrices.back())};
  }

  VkDeviceAddress row_count() const {
    using Header = BatchBuffers::Header;
    return workspace_.batch.header.address +
           (is_head() ? offsetof(Header, num_logits_rows) : offsetof(Header, num_tokens));
  }

  void prepare_inputs() {
    const size_t plain = gets_input_from_previous(index_) ? 0 : input_forms(device_sublayer_, false);
    const size_t rotated = input_forms(device_sublayer_, true);
    if (plain != 0) prepare(Source::kNormed, false, {workspace_.normed, plain});
    if (rotated != 0) prepare(Source::kNormed, true, {workspace_.normed_rotated, rotated});
    if (!dispatches_.empty()) join();
  }

  void prepare(Source source, bool rotated, const Destination& destination) {
    const size_t width = source == Source::kNormed ? config_.hidden_size : sublayer_.output.columns;
    const size_t hadamard = rotated ? device_model_.model.hadamard().block_size : 0;
    const Region& from = source == Source::kNormed  ? workspace_.batch.residual
                         : source == Source::kPlain ? workspace_.unrotated
                                                    : workspace_.projected;
    const PrepareArguments arguments{
        .operand = OperandArgument(destination.buffers),
        .source = from.address,
        .norm = device_sublayer_.norm.address,
        .signs = rotated ? device_model_.signs.at(width).address : 0,
        .row_count = row_count(),
        .source_rows = workspace_.batch.header.address + offsetof(BatchBuffers::Header, logits_indices),
        .width = static_cast<uint32_t>(width)};
    dispatches_.push_back(prepare_dispatch({source, destination.forms, hadamard, is_head(), choice_.rows}, arguments));
  }

  std::string matmul_name(const Matrix& matrix) const {
    const FusedLinear& fused = matrix.fused();
    return fmt::format("{}{} {}x{} {}", name_of(sublayer_.kind),
                       matrix.epilogue() == Epilogue::kAdd ? " out"
                       : is_head()                         ? ""
                                                           : " in",
                       fused.rows, fused.columns, gguf::info(fused.type).name);
  }

  void multiply(const Matrix& matrix, const Destination& next, const Region& next_norm) {
    const FusedLinear& fused = matrix.fused();
    const bool adds = matrix.epilogue() == Epilogue::kAdd;
    const OperandBuffers& operand = adds            ? workspace_.mixed
                                    : fused.rotated ? workspace_.normed_rotated
                                                    : workspace_.normed;
    const Region& outputs = adds        ? workspace_.batch.residual
                            : is_head() ? workspace_.head.logits
                                        : workspace_.projected;
    const size_t stride = adds                                     ? config_.hidden_size
                          : matrix.epilogue() == Epilogue::kSwiglu ? config_.intermediate_size
                                                                   : sublayer_.projected_width();
    const MatmulOp matmul{matrix, choice_.rows, stride, choice_.family};
    const std::string name = matmul_name(matrix);
    const TileConfig tile_config = choice_.pick(name, tile_configs_for(matmul, device_model_.features));
    const MatmulArguments arguments{.operand = OperandArgument(operand),
                                    .next = OperandArgument(next.buffers),
                                    .outputs = outputs.address,
                                    .next_norm = next_norm.address,
                                    .row_count = row_count(),
                                    .epsilon = config_.rms_norm_eps};
    for (Dispatch& dispatch : matmul_dispatches(matmul, tile_config, next.forms, device_model_.features, arguments)) {
      dispatch.name = name;
      dispatches_.push_back(std::move(dispatch));
    }
  }

  void top_k() {
    const HeadBuffers& head = workspace_.head;
    const TopKArguments arguments{head.logits.address, head.summaries.address,
                                  device_model_.staging.top_k_records.address,
                                  static_cast<uint32_t>(config_.vocab_size)};
    for (Dispatch& dispatch : top_k_dispatches(arguments, choice_.rows)) dispatches_.push_back(std::move(dispatch));
  }

  const DeviceModel& device_model_;
  const Config& config_;
  const Workspace& workspace_;
  const DeviceSublayer& device_sublayer_;
  const Sublayer& sublayer_;
  size_t index_;
  SublayerRange range_;
  const KernelChoice& choice_;
  std::vector<Dispatch> dispatches_;
};

Dispatch copy_parts(const DeviceModel& device_model, size_t rows, const BatchBuffers& from, const BatchBuffers& to,
                    size_t parts) {
  return copy_parts_dispatch({from.extents.address, to.extents.address, device_model.staging.batch.extents.address},
                             parts, rows * device_model.model.config().hidden_size * sizeof(float));
}

}  // namespace

std::vector<Dispatch> sublayer_dispatches(const DeviceModel& device_model, size_t index, SublayerRange range,
                                          const KernelChoice& choice, const MixerPlan& plan) {
  return SublayerWriter(device_model, index, range, choice).write(plan);
}

Dispatch fetch_batch(const DeviceModel& device_model, size_t rows) {
  return copy_parts(device_model, rows, device_model.staging.batch, device_model.workspace.batch, BatchBuffers::kParts);
}

Dispatch return_residual(const DeviceModel& device_model, size_t rows) {
  return copy_parts(device_model, rows, device_model.workspace.batch, device_model.staging.batch, 1);
}

}  // namespace shohin::vulkan
