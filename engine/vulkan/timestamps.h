#pragma once

#include "vulkan/pipelines.h"

namespace shohin::vulkan {

// Times each of a list of dispatches by the device's clock.
class Timestamps {
 public:
  Timestamps(const Device& device, size_t dispatches);

  // Records dispatches between timestamps. `first` is the index of the first of them in the whole list.
  void record(VkCommandBuffer commands, const Pipelines& pipelines, std::span<const Dispatch> dispatches,
              size_t first) const;
  // Returns the time of each dispatch, once all have run.
  std::vector<double> seconds() const;

 private:
  const Device& device_;
  uint32_t count_;
  Owned<VkQueryPool> pool_;
};

}  // namespace shohin::vulkan
