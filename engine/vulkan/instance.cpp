#include "vulkan/instance.h"

#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "platform/files.h"

namespace shohin::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";
constexpr const char* kPortabilityEnumeration = "VK_KHR_portability_enumeration";

bool lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::any_of(extensions.begin(), extensions.end(), [name](const auto& e) { return name == e.extensionName; });
}

// volk does not look for the Vulkan loader in Homebrew's folder.
bool open_homebrew_loader() {
  const std::string prefix = environment("HOMEBREW_PREFIX");
  void* loader =
      dlopen(((prefix.empty() ? "/opt/homebrew" : prefix) + "/lib/libvulkan.1.dylib").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* lookup = loader != nullptr ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
  if (lookup != nullptr) volkInitializeCustom(reinterpret_cast<PFN_vkGetInstanceProcAddr>(lookup));
  return lookup != nullptr;
}

}  // namespace

void check(VkResult result, const char* call) {
  switch (result) {
    case VK_SUCCESS:
      return;
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      throw OutOfMemory(
          fmt::format("{}: the GPU is out of memory; lower -c or -b, or use --place auto with --gpu-memory", call));
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      throw OutOfMemory(fmt::format("{}: out of memory", call));
    case VK_ERROR_DEVICE_LOST:
      throw DeviceLost(fmt::format("{}: the GPU was lost", call));
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      fail("{}: no Vulkan driver is installed", call);
    case VK_ERROR_LAYER_NOT_PRESENT:
      fail("{}: SHOHIN_VULKAN_VALIDATION is set and {} is not installed", call, kValidationLayer);
    default:
      fail("{} failed with VkResult {}", call, static_cast<int>(result));
  }
}

bool has_extension(VkPhysicalDevice device, std::string_view name) {
  return lists(enumerate<VkExtensionProperties>([device](uint32_t* count, VkExtensionProperties* items) {
                 vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
               }),
               name);
}

Instance& Instance::get() {
  // The instance is never destroyed, because drivers and layers may already be unloaded at exit.
  static auto* const kInstance = new Instance;
  return *kInstance;
}

Instance::Instance() {
  if (volkInitialize() != VK_SUCCESS && !open_homebrew_loader()) fail("the Vulkan loader (libvulkan) is not installed");
  const bool validate = environment("SHOHIN_VULKAN_VALIDATION") == "1";
  // The loader hides MoltenVK from an application that does not ask for it.
  const bool portability = lists(enumerate<VkExtensionProperties>([](uint32_t* count, VkExtensionProperties* items) {
                                   vkEnumerateInstanceExtensionProperties(nullptr, count, items);
                                 }),
                                 kPortabilityEnumeration);
  std::vector<const char*> extensions;
  if (portability) extensions.push_back(kPortabilityEnumeration);
  if (validate) extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "shohin", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .flags = portability ? VkInstanceCreateFlags{VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR} : 0,
      .pApplicationInfo = &application,
      .enabledLayerCount = validate ? 1U : 0U,
      .ppEnabledLayerNames = &kValidationLayer,
      .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data()};
  check(vkCreateInstance(&info, nullptr, &handle_), "vkCreateInstance");
  volkLoadInstanceOnly(handle_);
  if (validate) watch_validation();
  devices_ = enumerate<VkPhysicalDevice>(
      [this](uint32_t* count, VkPhysicalDevice* items) { vkEnumeratePhysicalDevices(handle_, count, items); });
}

void Instance::watch_validation() {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = [](auto, auto, const VkDebugUtilsMessengerCallbackDataEXT* message, void* self) -> VkBool32 {
        auto& instance = *static_cast<Instance*>(self);
        const std::scoped_lock lock(instance.mutex_);
        if (instance.validation_errors_.empty()) instance.validation_errors_ = message->pMessage;
        return VK_FALSE;
      },
      .pUserData = this};
  check(vkCreateDebugUtilsMessengerEXT(handle_, &info, nullptr, &messenger_), "vkCreateDebugUtilsMessengerEXT");
}

void Instance::raise_validation_errors() {
  const std::scoped_lock lock(mutex_);
  if (!validation_errors_.empty()) fail("Vulkan validation: {}", std::exchange(validation_errors_, {}));
}

}  // namespace shohin::vulkan
