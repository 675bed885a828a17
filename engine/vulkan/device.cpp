#include "vulkan/device.h"

#include <thread>

#include "platform/stopwatch.h"

namespace shohin::vulkan {
namespace {

constexpr double kPollSeconds = 0.003;
constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

// Returns the index of the first compute queue family, and the number of valid bits in its timestamps.
std::pair<uint32_t, uint32_t> compute_family(VkPhysicalDevice device) {
  const auto families = enumerate<VkQueueFamilyProperties>([device](uint32_t* count, VkQueueFamilyProperties* items) {
    vkGetPhysicalDeviceQueueFamilyProperties(device, count, items);
  });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return {i, families[i].timestampValidBits};
  }
  fail("the GPU has no compute queue");
}

// Makes all earlier writes visible to `stages`.
void full_barrier(const VolkDeviceTable& api, VkCommandBuffer commands, VkPipelineStageFlags stages,
                  VkAccessFlags access) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_WRITE_BIT,
                                access};
  api.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, stages, 0, 1,
                           &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Device::Device(const DeviceInfo& info, Tier tier)
    : physical_(Instance::get().devices().at(info.index)), polls_(!info.software) {
  const auto [family, tick_bits] = compute_family(physical_);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
  const bool matrices = tier == Tier::kMatrix;
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix_features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceVulkan13Features features_1_3{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                .pNext = matrices ? &matrix_features : nullptr,
                                                .subgroupSizeControl = info.subgroup > 0,
                                                .computeFullSubgroups = info.subgroup > 0,
                                                .shaderIntegerDotProduct = info.integer_dot};
  const VkPhysicalDeviceVulkan12Features features_1_2{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                      .pNext = tier != Tier::kPortable ? &features_1_3 : nullptr,
                                                      .shaderFloat16 = matrices,
                                                      .bufferDeviceAddress = VK_TRUE,
                                                      .vulkanMemoryModel = matrices};
  std::vector<const char*> extensions;
  if (has_extension(physical_, kPortabilitySubset)) extensions.push_back(kPortabilitySubset);
  if (matrices) extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  const VkDeviceCreateInfo create_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                       .pNext = &features_1_2,
                                       .queueCreateInfoCount = 1,
                                       .pQueueCreateInfos = &queue,
                                       .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                       .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(physical_, &create_info, nullptr, &device), "vkCreateDevice");
  volkLoadDeviceTable(&api_, device);
  handle_ = {device, [destroy = api_.vkDestroyDevice](VkDevice open) { destroy(open, nullptr); }};
  api_.vkGetDeviceQueue(device, family, 0, &queue_);
  pool_ = create(api_.vkCreateCommandPool,
                 VkCommandPoolCreateInfo{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family},
                 api_.vkDestroyCommandPool, "vkCreateCommandPool");
  finished_ = create(api_.vkCreateFence, VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, api_.vkDestroyFence,
                     "vkCreateFence");

  VkPhysicalDeviceVulkan11Properties limits{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &limits};
  vkGetPhysicalDeviceProperties2(physical_, &properties);
  // Shaders compute offsets in 32 bits, and some drivers treat those as signed.
  max_allocation_ = std::min<size_t>(limits.maxMemoryAllocationSize, size_t{1} << 31);
  tick_bits_ = tick_bits;
  seconds_per_tick_ = tick_bits > 0 ? 1e-9 * properties.properties.limits.timestampPeriod : 0;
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

void Device::finish_with(VkCommandBuffer commands, double expected_seconds) const {
  const Stopwatch watch;
  VkFence fence = finished_.get();
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  check(api_.vkResetFences(handle(), 1, &fence), "vkResetFences");
  check(api_.vkQueueSubmit(queue_, 1, &info, fence), "vkQueueSubmit");
  const auto wait = [&](uint64_t nanoseconds) {
    return api_.vkWaitForFences(handle(), 1, &fence, VK_TRUE, nanoseconds);
  };
  const auto pending = [](VkResult result) { return result == VK_TIMEOUT || result == VK_NOT_READY; };
  VkResult result = expected_seconds > 2 * kPollSeconds
                        ? wait(static_cast<uint64_t>(1e9 * (expected_seconds - kPollSeconds)))
                        : VK_NOT_READY;
  while (pending(result) && polls_ && watch.seconds() < expected_seconds + kPollSeconds) {
    std::this_thread::yield();
    result = api_.vkGetFenceStatus(handle(), fence);
  }
  check(pending(result) ? wait(UINT64_MAX) : result, "vkWaitForFences");
  Instance::get().raise_validation_errors();
}

void Device::run_once(const std::function<void(VkCommandBuffer)>& commands) const {
  finish_with(record(commands).get());
}

}  // namespace shohin::vulkan
