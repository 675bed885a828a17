#include "vulkan/device.h"

namespace shohin::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

uint32_t compute_family(VkPhysicalDevice device) {
  const auto families = enumerate<VkQueueFamilyProperties>([device](uint32_t* count, VkQueueFamilyProperties* items) {
    vkGetPhysicalDeviceQueueFamilyProperties(device, count, items);
  });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return i;
  }
  fail("the GPU has no compute queue");
}

// Makes all earlier writes visible to `stages`.
void full_barrier(const VolkDeviceTable& api, VkCommandBuffer commands, VkPipelineStageFlags stages,
                  VkAccessFlags access) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, access};
  api.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, stages, 0, 1, &barrier, 0, nullptr, 0,
                           nullptr);
}

}  // namespace

Device::Device(const DeviceInfo& info) : physical_(Instance::get().devices().at(info.index)) {
  const uint32_t family = compute_family(physical_);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
  VkPhysicalDeviceVulkan13Features features_1_3{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                .shaderIntegerDotProduct = VK_TRUE};
  const VkPhysicalDeviceVulkan12Features features_1_2{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                      .pNext = info.integer_dot ? &features_1_3 : nullptr,
                                                      .bufferDeviceAddress = VK_TRUE};
  const VkDeviceCreateInfo create_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .pNext = &features_1_2,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = has_extension(physical_, kPortabilitySubset) ? 1U : 0U,
                                       .ppEnabledExtensionNames = &kPortabilitySubset};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(physical_, &create_info, nullptr, &device), "vkCreateDevice");
  volkLoadDeviceTable(&api_, device);
  handle_ = {device, [destroy = api_.vkDestroyDevice](VkDevice open) { destroy(open, nullptr); }};
  api_.vkGetDeviceQueue(device, family, 0, &queue_);
  pool_ = create(api_.vkCreateCommandPool,
                 VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family},
                 api_.vkDestroyCommandPool, "vkCreateCommandPool");

  VkPhysicalDeviceVulkan11Properties limits{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &limits};
  vkGetPhysicalDeviceProperties2(physical_, &properties);
  // Shaders compute offsets in 32 bits, and some drivers take those as signed.
  max_allocation_ = std::min<size_t>(limits.maxMemoryAllocationSize, size_t{1} << 31);
}

Owned<VkCommandBuffer> Device::record(const std::function<void(VkCommandBuffer)>& commands) const {
  const VkCommandBufferAllocateInfo allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                               VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  check(api_.vkAllocateCommandBuffers(handle(), &allocation, &buffer), "vkAllocateCommandBuffers");
  Owned<VkCommandBuffer> owned(
      buffer, [this](VkCommandBuffer done) { api_.vkFreeCommandBuffers(handle(), pool_.get(), 1, &done); });
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(api_.vkBeginCommandBuffer(buffer, &begin), "vkBeginCommandBuffer");
  full_barrier(api_, buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
  commands(buffer);
  full_barrier(api_, buffer, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(api_.vkEndCommandBuffer(buffer), "vkEndCommandBuffer");
  return owned;
}

void Device::submit(VkCommandBuffer commands) const {
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  check(api_.vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "vkQueueSubmit");
}

void Device::wait() const {
  check(api_.vkQueueWaitIdle(queue_), "vkQueueWaitIdle");
  Instance::get().raise_validation_errors();
}

void Device::run_once(const std::function<void(VkCommandBuffer)>& commands) const {
  const Owned<VkCommandBuffer> buffer = record(commands);
  submit(buffer.get());
  wait();
}

}  // namespace shohin::vulkan
