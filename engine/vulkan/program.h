#pragma once

#include "vulkan/timestamps.h"
#include "vulkan/tuning.h"

namespace shohin::vulkan {

// The recorded command buffers that run a range of sublayers for one bucket of batch sizes.
class Program {
 public:
  // kTapped ends a submission after each sublayer, so that the host can see its output. kTimed adds timestamps. Neither
  // changes which kernels run.
  enum class Mode : uint8_t { kPlain, kTapped, kTimed };

  struct Shape {
    size_t first_sublayer = 0;
    size_t end_sublayer = 0;
    size_t rows = 0;
    size_t num_logits_rows = 0;
    Mode mode = Mode::kPlain;
    size_t attention_work = 0;  // One layer's multiply-adds, or 0 if they are too few to matter.
    bool short_segments = false;

    auto operator<=>(const Shape&) const = default;
  };

  // Rounds the batch's sizes so coarsely that few programs are needed.
  static Shape shape_of(const Model& model, const Batch& batch, SublayerRange range, Mode mode);

  Program(const Shape& shape, const Device& device, Pipelines& pipelines, const DeviceModel& device_model, Tuner& tuner,
          ThreadPool& pool);

  // Only a tapped program calls `after_sublayer`.
  void run(const std::function<void()>& after_sublayer);
  size_t dispatches() const { return dispatches_.size(); }
  // Adds each kernel's time to the profile, after a timed program has run this batch.
  void add_times(const Batch& batch, Profile& profile) const;

 private:
  struct Submission {
    Owned<VkCommandBuffer> commands;
    bool ends_sublayer = false;
  };

  const Device& device_;
  Mode mode_;
  double last_seconds_ = 0;
  std::vector<Dispatch> dispatches_;
  size_t first_of_head_ = 0;
  std::optional<Timestamps> timestamps_;
  std::vector<Submission> submissions_;
};

}  // namespace shohin::vulkan
