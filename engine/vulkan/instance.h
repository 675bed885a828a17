#pragma once

#include <volk.h>

#include <mutex>
#include <string>
#include <vector>

#include "vulkan/gpu.h"

namespace shohin::vulkan {

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Unless the result is VK_SUCCESS, throws an error that names the call and what went wrong.
void check(VkResult result, const char* call);

// Collects the results of a Vulkan function that is called once for the count and again for the items.
template <class Item, class Call>
std::vector<Item> enumerate(const Call& call) {
  uint32_t count = 0;
  call(&count, nullptr);
  std::vector<Item> items(count);
  call(&count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(VkPhysicalDevice device, std::string_view name);

// The process's one Vulkan instance. With SHOHIN_VULKAN_VALIDATION=1 it runs under the Khronos validation layer.
class Instance {
 public:
  // Fails if there is no loader or no driver.
  static Instance& get();

  VkInstance handle() const { return handle_; }
  const std::vector<VkPhysicalDevice>& devices() const { return devices_; }
  // Fails with what the validation layer has reported since the last call, if anything.
  void raise_validation_errors();

 private:
  Instance();
  void watch_validation();

  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  std::vector<VkPhysicalDevice> devices_;
  std::mutex mutex_;
  std::string validation_errors_;
};

// Whether the device multiplies FP16 cooperative matrices of this shape, with sums of this type.
bool has_matrix_shape(VkPhysicalDevice device, size_t m, size_t n, size_t k, VkComponentTypeKHR sums);

}  // namespace shohin::vulkan
