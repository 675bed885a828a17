#pragma once

#include <functional>
#include <utility>

#include "vulkan/instance.h"

namespace shohin::vulkan {

// A Vulkan object that is destroyed with its owner.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, std::function<void(Handle)> destroy) : handle_(handle), destroy_(std::move(destroy)) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(handle_);
  }

  Handle get() const { return handle_; }

 private:
  Handle handle_ = VK_NULL_HANDLE;
  std::function<void(Handle)> destroy_;
};

// A logical device with one compute queue. It must outlive everything that is created from it.
class Device {
 public:
  // Enables only the features that the tier needs.
  explicit Device(const DeviceInfo& info, Tier tier = Tier::kPortable);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  VkPhysicalDevice physical() const { return physical_; }
  VkDevice handle() const { return handle_.get(); }
  const VolkDeviceTable& api() const { return api_; }
  size_t max_allocation() const { return max_allocation_; }
  // Returns 0 if the queue has no timestamps.
  double seconds_per_tick() const { return seconds_per_tick_; }
  uint32_t tick_bits() const { return tick_bits_; }

  // Calls a vkCreate or vkAllocate function, and pairs the result with the function that destroys it.
  template <class Info, class Handle>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*), const Info& info,
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const char* call) const {
    Handle made = VK_NULL_HANDLE;
    check(make(handle(), &info, nullptr, &made), call);
    return {made, [device = handle(), destroy](Handle object) { destroy(device, object, nullptr); }};
  }

  Owned<VkCommandBuffer> record(const std::function<void(VkCommandBuffer)>& commands) const;
  void submit(VkCommandBuffer commands) const;
  // Submits the commands and waits for everything submitted so far. Waking from a driver's wait can cost a tenth of a
  // decode step, so this polls around the time at which the work is expected to end.
  void finish_with(VkCommandBuffer commands, double expected_seconds = 0) const;
  // Records, submits and waits.
  void run_once(const std::function<void(VkCommandBuffer)>& commands) const;

 private:
  VkPhysicalDevice physical_;
  bool polls_;  // False for a software device, which needs the CPU core for its own work.
  VolkDeviceTable api_{};
  Owned<VkDevice> handle_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> finished_;
  size_t max_allocation_ = 0;
  double seconds_per_tick_ = 0;
  uint32_t tick_bits_ = 0;
};

}  // namespace shohin::vulkan
