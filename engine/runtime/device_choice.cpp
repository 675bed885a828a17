#include "runtime/device_choice.h"

#include <algorithm>

#include "platform/strings.h"

namespace shohin {

using vulkan::DeviceInfo;

DeviceChoice choose_device(const EngineOptions& options) {
  if (options.backend == EngineOptions::Backend::kCpu) return {std::nullopt, "--backend is cpu"};
  vulkan::DeviceList list = vulkan::list_devices();
  if (list.devices.empty()) return {std::nullopt, list.empty_because};
  if (!options.device.empty()) {
    const auto index = parse_unsigned(options.device);
    const bool by_index = index && *index < list.devices.size();
    std::erase_if(list.devices, [&](const DeviceInfo& device) {
      if (by_index) return device.index != *index;
      return (index && options.device.size() < 3) ||
             lowercase(device.name).find(lowercase(options.device)) == std::string::npos;
    });
    if (list.devices.empty())
      return {std::nullopt, fmt::format("no Vulkan device matches --device {}", options.device)};
  }
  const auto rank = [](const DeviceInfo& d) { return std::tuple(d.unusable_because.empty(), !d.software, d.discrete); };
  const DeviceInfo& best =
      *std::max_element(list.devices.begin(), list.devices.end(),
                        [&](const DeviceInfo& a, const DeviceInfo& b) { return rank(a) < rank(b); });
  if (!best.unusable_because.empty()) return {std::nullopt, fmt::format("{}: {}", best.name, best.unusable_because)};
  if (best.software && options.backend == EngineOptions::Backend::kAuto && options.device.empty()) {
    return {std::nullopt, "the only Vulkan device is a software one, which --backend vulkan would use"};
  }
  return {best, ""};
}

std::optional<vulkan::Tier> gpu_tier_named(std::string_view name) {
  for (const vulkan::Tier tier : {vulkan::Tier::kMatrix, vulkan::Tier::kDot, vulkan::Tier::kPortable}) {
    if (lowercase(name) == name_of(tier)) return tier;
  }
  if (lowercase(name) != "auto") fail("--gpu-kernels is {}, not auto, matrix, dot or portable", name);
  return {};
}

vulkan::Tier choose_gpu_tier(const DeviceInfo& device, std::optional<vulkan::Tier> wanted) {
  const std::vector<vulkan::Tier> tiers = vulkan::tiers_of(device);
  if (wanted && std::ranges::find(tiers, *wanted) == tiers.end()) {
    fail("--gpu-kernels {}: {} has no {}", name_of(*wanted), device.name,
         wanted == vulkan::Tier::kDot ? "integer dot product" : "square FP16 cooperative matrices");
  }
  return wanted.value_or(tiers.front());
}

}  // namespace shohin
