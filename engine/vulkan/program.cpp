#include "vulkan/program.h"

#include <algorithm>

#include "platform/stopwatch.h"

namespace shohin::vulkan {
namespace {

// The limit on the multiply-adds of matmuls and attention in one submission. That takes a fraction of a second on the
// slowest GPU, so no driver's watchdog resets it.
constexpr size_t kMaxSubmissionWork = 200'000'000'000;

// The first submissions are short, so that the device can start while the host is still submitting the rest. This
// matters with MoltenVK, which encodes every command again at each submission.
bool is_early_break(size_t sublayers_done) { return sublayers_done == 6 || sublayers_done == 32; }

// Returns the multiply-adds of one layer's attention, rounded up to a power of two times a part of the limit.
size_t attention_work_of(const AttentionConfig& shape, const Batch& batch) {
  constexpr size_t kUnit = kMaxSubmissionWork / 32;
  size_t work = 0;
  for (const Segment& segment : batch.segments)
    work += 2 * shape.width() * segment.num_tokens * (segment.first_position + ceil_div(segment.num_tokens, 2));
  return work < kUnit ? 0 : kUnit * std::bit_ceil(ceil_div(work, kUnit));
}

}  // namespace

Program::Shape Program::shape_of(const Model& model, const Batch& batch, SublayerRange range, Mode mode) {
  constexpr size_t kShortSegment = 8;
  const size_t rows = bucket_of(batch.num_tokens);
  const auto is_short = [](const Segment& segment) { return segment.num_tokens <= kShortSegment; };
  return {.first_sublayer = range.first,
          .end_sublayer = range.end,
          .rows = rows,
          .num_logits_rows = range.end > model.head_index() ? bucket_of(batch.logits_indices.size()) : 0,
          .mode = mode,
          .attention_work = attention_work_of(model.config().attention, batch),
          .short_segments = rows >= kLargeBatch && std::ranges::all_of(batch.segments, is_short)};
}

Program::Program(const Shape& shape, const Device& device, Pipelines& pipelines, const DeviceModel& device_model,
                 Tuner& tuner, ThreadPool& pool)
    : device_(device), mode_(shape.mode) {
  std::map<size_t, bool> ends;  // Where each submission ends, and whether a sublayer ends there too.
  const MixerPlan plan{std::max<size_t>(1, shape.attention_work / kMaxSubmissionWork), shape.short_segments};
  dispatches_.push_back(fetch_batch(device_model, shape.rows));
  size_t work = 0;
  for (size_t index = shape.first_sublayer; index < shape.end_sublayer; ++index) {
    const bool head = index == device_model.model.head_index();
    const KernelChoice& choice = tuner.choose(head ? shape.num_logits_rows : shape.rows, head);
    for (Dispatch& dispatch :
         sublayer_dispatches(device_model, index, {shape.first_sublayer, shape.end_sublayer}, choice, plan)) {
      const size_t own = dispatch.work.weights * choice.rows +
                         static_cast<size_t>(dispatch.work.attention_share * static_cast<double>(shape.attention_work));
      if (work > 0 && own > 0 && work + own > kMaxSubmissionWork) {
        ends.emplace(dispatches_.size(), false);
        work = 0;
      }
      work += own;
      dispatches_.push_back(std::move(dispatch));
    }
    const bool returns = shape.mode == Mode::kTapped || index + 1 == shape.end_sublayer;
    if (returns && !head) dispatches_.push_back(return_residual(device_model, shape.rows));
    if (!head) first_of_head_ = dispatches_.size();
    if (returns || is_early_break(index + 1 - shape.first_sublayer)) {
      ends.emplace(dispatches_.size(), true);
      work = 0;
    }
  }
  pipelines.compile(dispatches_, pool);
  pipelines.save_cache();

  if (shape.mode == Mode::kTimed) timestamps_.emplace(device, dispatches_.size());
  size_t first = 0;
  for (const auto& [end, ends_sublayer] : ends) {
    const std::span<const Dispatch> part = std::span(dispatches_).subspan(first, end - first);
    Owned<VkCommandBuffer> recorded = device.record([&](VkCommandBuffer commands) {
      if (timestamps_) return timestamps_->record(commands, pipelines, part, first);
      for (const Dispatch& dispatch : part) pipelines.record(commands, dispatch);
    });
    submissions_.push_back({std::move(recorded), ends_sublayer});
    first = end;
  }
}

void Program::run(const std::function<void()>& after_sublayer) {
  if (mode_ == Mode::kTapped) {
    for (const Submission& submission : submissions_) {
      device_.finish_with(submission.commands.get());
      if (submission.ends_sublayer) after_sublayer();
    }
    return;
  }
  for (size_t i = 0; i + 1 < submissions_.size(); ++i) device_.submit(submissions_[i].commands.get());
  const Stopwatch watch;
  device_.finish_with(submissions_.back().commands.get(), last_seconds_);
  last_seconds_ = watch.seconds();
}

void Program::add_times(const Batch& batch, Profile& profile) const {
  size_t positions = 0;
  for (const Segment& segment : batch.segments) positions += segment.first_position + segment.num_tokens;
  const std::vector<double> seconds = timestamps_.value().seconds();
  for (size_t i = 0; i < dispatches_.size(); ++i) {
    const Dispatch& dispatch = dispatches_[i];
    const std::string variant =
        dispatch.variant.empty() ? "" : fmt::format("{} {}", profile_name(dispatch.kernel.shader), dispatch.variant);
    auto time = std::ranges::find_if(profile.kernels, [&](const KernelTime& known) {
      return known.name == dispatch.name && known.variant == variant;
    });
    if (time == profile.kernels.end()) time = profile.kernels.insert(time, {dispatch.name, variant});
    const Work& work = dispatch.work;
    ++time->calls;
    time->seconds += seconds[i];
    time->bytes += work.bytes + work.bytes_per_sequence * batch.segments.size() + work.bytes_per_position * positions;
    time->operations += 2 * work.weights * (i < first_of_head_ ? batch.num_tokens : batch.logits_indices.size());
  }
}

}  // namespace shohin::vulkan
