#include <algorithm>

#include "vulkan/instance.h"

namespace shohin::vulkan {
namespace {

// The largest workgroup and the most shared memory that the portable shaders use.
constexpr uint32_t kNeededThreads = 512;
constexpr uint32_t kNeededSharedBytes = 32768;

void describe_memory(VkPhysicalDevice device, DeviceInfo& info) {
  const bool has_budget = has_extension(device, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           has_budget ? &budget : nullptr};
  vkGetPhysicalDeviceMemoryProperties2(device, &memory);
  for (uint32_t i = 0; i < memory.memoryProperties.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = memory.memoryProperties.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0 || heap.size < info.memory_bytes) continue;
    info.memory_bytes = heap.size;
    info.free_bytes =
        has_budget ? budget.heapBudget[i] - std::min(budget.heapUsage[i], budget.heapBudget[i]) : heap.size;
  }
}

size_t usable_subgroup(const VkPhysicalDeviceVulkan11Properties& basic,
                       const VkPhysicalDeviceVulkan13Properties& control,
                       const VkPhysicalDeviceVulkan13Features& features) {
  const bool usable = features.subgroupSizeControl == VK_TRUE && features.computeFullSubgroups == VK_TRUE &&
                      (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                      (basic.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;
  const uint32_t size = usable ? std::clamp(32U, control.minSubgroupSize, control.maxSubgroupSize) : 0;
  return size >= 8 && size <= 64 ? size : 0;
}

size_t matrix_side(VkPhysicalDevice device, size_t subgroup) {
  if (subgroup == 0) return 0;
  const auto has = [device](size_t side, VkComponentTypeKHR sums) {
    return has_matrix_shape(device, side, side, side, sums);
  };
  for (const size_t side : {size_t{16}, size_t{8}}) {
    if (4 * side >= subgroup && has(side, VK_COMPONENT_TYPE_FLOAT32_KHR) && has(side, VK_COMPONENT_TYPE_FLOAT16_KHR))
      return side;
  }
  return 0;
}

DeviceInfo describe(VkPhysicalDevice device, size_t index) {
  VkPhysicalDeviceProperties basic;
  vkGetPhysicalDeviceProperties(device, &basic);
  DeviceInfo info;
  info.index = index;
  info.name = basic.deviceName;
  info.api_version = fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(basic.apiVersion),
                                 VK_API_VERSION_MINOR(basic.apiVersion), VK_API_VERSION_PATCH(basic.apiVersion));
  info.software = basic.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.discrete = basic.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (basic.apiVersion < VK_API_VERSION_1_2) {
    info.unusable_because = "it does not support Vulkan 1.2";
    return info;
  }

  const bool has_1_3 = basic.apiVersion >= VK_API_VERSION_1_3;
  VkPhysicalDeviceVulkan13Properties properties_1_3{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties properties_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                                                    has_1_3 ? &properties_1_3 : nullptr};
  VkPhysicalDeviceVulkan11Properties properties_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                                    &properties_1_2};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties_1_1};
  vkGetPhysicalDeviceProperties2(device, &properties);
  VkPhysicalDeviceVulkan13Features features_1_3{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features features_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                has_1_3 ? &features_1_3 : nullptr};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features_1_2};
  vkGetPhysicalDeviceFeatures2(device, &features);

  info.driver = fmt::format("{} {}", properties_1_2.driverName, properties_1_2.driverInfo);
  info.integer_dot = features_1_3.shaderIntegerDotProduct == VK_TRUE;
  info.fast_integer_dot =
      info.integer_dot && properties_1_3.integerDotProduct4x8BitPackedMixedSignednessAccelerated == VK_TRUE;
  info.subgroup = usable_subgroup(properties_1_1, properties_1_3, features_1_3);
  if (features_1_2.shaderFloat16 == VK_TRUE && features_1_2.vulkanMemoryModel == VK_TRUE)
    info.matrix_side = matrix_side(device, info.subgroup);
  info.shared_bytes = basic.limits.maxComputeSharedMemorySize;
  describe_memory(device, info);
  if (features_1_2.bufferDeviceAddress != VK_TRUE) info.unusable_because = "it lacks buffer device addresses";
  if (basic.limits.maxComputeWorkGroupInvocations < kNeededThreads ||
      basic.limits.maxComputeSharedMemorySize < kNeededSharedBytes) {
    info.unusable_because = "it does not support workgroups of 512 threads with 32 KiB of shared memory";
  }
  return info;
}

}  // namespace

bool has_matrix_shape(VkPhysicalDevice device, size_t m, size_t n, size_t k, VkComponentTypeKHR sums) {
  if (!has_extension(device, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) return false;
  // Older copies of volk do not know this call.
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      vkGetInstanceProcAddr(Instance::get().handle(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  uint32_t count = 0;
  if (list == nullptr || list(device, &count, nullptr) != VK_SUCCESS) return false;
  std::vector<VkCooperativeMatrixPropertiesKHR> kinds(count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  list(device, &count, kinds.data());
  return std::ranges::any_of(kinds, [&](const VkCooperativeMatrixPropertiesKHR& kind) {
    return kind.MSize == m && kind.NSize == n && kind.KSize == k && kind.scope == VK_SCOPE_SUBGROUP_KHR &&
           kind.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && kind.BType == kind.AType && kind.CType == sums &&
           kind.ResultType == sums;
  });
}

DeviceList list_devices() {
  DeviceList list;
  try {
    for (VkPhysicalDevice device : Instance::get().devices())
      list.devices.push_back(describe(device, list.devices.size()));
    if (list.devices.empty()) list.empty_because = "no Vulkan driver found a device";
  } catch (const Error& error) {
    list.empty_because = error.what();
  }
  return list;
}

}  // namespace shohin::vulkan
