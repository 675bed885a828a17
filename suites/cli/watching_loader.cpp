// Stands in for the Vulkan loader. It loses the device once the file that $LOSE_DEVICE_AT names exists, and refuses
// allocations above $LARGEST_ALLOCATION. With $ALLOCATION_LOG it lists the others there, and makes a software device's
// resident, as a real one's are. It loads the SPIR-V of the file $FAULTY_SHADER in place of that of $SOUND_SHADER.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace {

PFN_vkGetDeviceProcAddr real_device_lookup;

template <class Call>
Call real(VkDevice device, const char* name) {
  return reinterpret_cast<Call>(real_device_lookup(device, name));
}

PFN_vkQueueSubmit real_submit;

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  const char* sign = std::getenv("LOSE_DEVICE_AT");
  return sign != nullptr && access(sign, F_OK) == 0 ? VK_ERROR_DEVICE_LOST : real_submit(queue, count, work, fence);
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  const char* largest = std::getenv("LARGEST_ALLOCATION");
  if (largest != nullptr && info->allocationSize > std::stoull(largest)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkResult result = real<PFN_vkAllocateMemory>(device, "vkAllocateMemory")(device, info, callbacks, memory);
  const char* log = std::getenv("ALLOCATION_LOG");
  if (result != VK_SUCCESS || log == nullptr) return result;
  std::ofstream(log, std::ios::app) << info->allocationSize << '\n';
  void* mapped = nullptr;
  if (real<PFN_vkMapMemory>(device, "vkMapMemory")(device, *memory, 0, VK_WHOLE_SIZE, 0, &mapped) == VK_SUCCESS) {
    std::memset(mapped, 0xff, info->allocationSize);
    real<PFN_vkUnmapMemory>(device, "vkUnmapMemory")(device, *memory);
  }
  return result;
}

std::string file_named_by(const char* variable) {
  const char* path = std::getenv(variable);
  std::ifstream file(path != nullptr ? path : "", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* callbacks,
                       VkShaderModule* module) {
  VkShaderModuleCreateInfo changed = *info;
  const std::string faulty = file_named_by("FAULTY_SHADER");
  if (std::string_view(reinterpret_cast<const char*>(info->pCode), info->codeSize) == file_named_by("SOUND_SHADER")) {
    changed.pCode = reinterpret_cast<const uint32_t*>(faulty.data());
    changed.codeSize = faulty.size();
  }
  return real<PFN_vkCreateShaderModule>(device, "vkCreateShaderModule")(device, &changed, callbacks, module);
}

PFN_vkVoidFunction device_lookup(VkDevice device, const char* name) {
  if (name == std::string_view("vkCreateShaderModule")) return reinterpret_cast<PFN_vkVoidFunction>(create_shader);
  if (name == std::string_view("vkAllocateMemory")) return reinterpret_cast<PFN_vkVoidFunction>(allocate);
  if (name != std::string_view("vkQueueSubmit")) return real_device_lookup(device, name);
  real_submit = real<PFN_vkQueueSubmit>(device, name);
  return reinterpret_cast<PFN_vkVoidFunction>(submit);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static void* const lookup = dlsym(dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr");
  const PFN_vkVoidFunction found = reinterpret_cast<PFN_vkGetInstanceProcAddr>(lookup)(instance, name);
  if (name != std::string_view("vkGetDeviceProcAddr")) return found;
  real_device_lookup = reinterpret_cast<PFN_vkGetDeviceProcAddr>(found);
  return reinterpret_cast<PFN_vkVoidFunction>(device_lookup);
}
