#include "vulkan/timestamps.h"

namespace shohin::vulkan {

Timestamps::Timestamps(const Device& device, size_t dispatches)
    : device_(device), count_(static_cast<uint32_t>(dispatches + 1)) {
  if (device.seconds_per_tick() == 0) fail("this GPU has no timestamps, so its kernels cannot be timed");
  const VkQueryPoolCreateInfo info{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP,
                                   count_};
  pool_ = device.create(device.api().vkCreateQueryPool, info, device.api().vkDestroyQueryPool, "vkCreateQueryPool");
}

// One dispatch's end is the next one's start, so each time includes a launch and a barrier.
void Timestamps::record(VkCommandBuffer commands, const Pipelines& pipelines, std::span<const Dispatch> dispatches,
                        size_t first) const {
  const auto stamp = [&](size_t index) {
    device_.api().vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, pool_.get(),
                                      static_cast<uint32_t>(index));
  };
  if (first == 0) {
    device_.api().vkCmdResetQueryPool(commands, pool_.get(), 0, count_);
    stamp(0);
  }
  for (const Dispatch& dispatch : dispatches) {
    pipelines.record(commands, dispatch);
    stamp(++first);
  }
}

std::vector<double> Timestamps::seconds() const {
  std::vector<uint64_t> ticks(count_);
  check(device_.api().vkGetQueryPoolResults(device_.handle(), pool_.get(), 0, count_, count_ * sizeof(uint64_t),
                                            ticks.data(), sizeof(uint64_t),
                                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
  const uint64_t mask = ~uint64_t{0} >> (64 - device_.tick_bits());
  std::vector<double> each(count_ - 1);
  for (size_t i = 0; i < each.size(); ++i)
    each[i] = static_cast<double>((ticks[i + 1] - ticks[i]) & mask) * device_.seconds_per_tick();
  return each;
}

}  // namespace shohin::vulkan
