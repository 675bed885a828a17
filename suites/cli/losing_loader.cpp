// Stands in for the Vulkan loader, and loses the device once the file that $LOSE_DEVICE_AT names exists.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace {

PFN_vkGetDeviceProcAddr real_device_lookup;
PFN_vkQueueSubmit real_submit;

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  if (access(std::getenv("LOSE_DEVICE_AT"), F_OK) == 0) return VK_ERROR_DEVICE_LOST;
  return real_submit(queue, count, work, fence);
}

PFN_vkVoidFunction device_lookup(VkDevice device, const char* name) {
  const PFN_vkVoidFunction real = real_device_lookup(device, name);
  if (name != std::string_view("vkQueueSubmit")) return real;
  real_submit = reinterpret_cast<PFN_vkQueueSubmit>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(submit);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static void* const lookup = dlsym(dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL), "vkGetInstanceProcAddr");
  const PFN_vkVoidFunction real = reinterpret_cast<PFN_vkGetInstanceProcAddr>(lookup)(instance, name);
  if (name != std::string_view("vkGetDeviceProcAddr")) return real;
  real_device_lookup = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(device_lookup);
}
