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

// An open device with one compute queue. It outlives everything made from it.
class Device {
 public:
  explicit Device(const DeviceInfo& info);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  VkPhysicalDevice physical() const { return physical_; }
  VkDevice handle() const { return handle_.get(); }
  const VolkDeviceTable& api() const { return api_; }
  size_t max_allocation() const { return max_allocation_; }

  // Calls a vkCreate or vkAllocate function, and pairs the result with its destroyer.
  template <class Info, class Handle>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*), const Info& info,
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const char* call) const {
    Handle made = VK_NULL_HANDLE;
    check(make(handle(), &info, nullptr, &made), call);
    return {made, [device = handle(), destroy](Handle object) { destroy(device, object, nullptr); }};
  }

  Owned<VkCommandBuffer> record(const std::function<void(VkCommandBuffer)>& commands) const;
  void submit(VkCommandBuffer commands) const;
  // For everything submitted so far.
  void wait() const;
  // Records, submits and waits.
  void run_once(const std::function<void(VkCommandBuffer)>& commands) const;

 private:
  VkPhysicalDevice physical_;
  VolkDeviceTable api_{};
  Owned<VkDevice> handle_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool> pool_;
  size_t max_allocation_ = 0;
};

}  // namespace shohin::vulkan
