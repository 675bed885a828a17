#pragma once

#include "runtime/plan.h"

// Resolves the options to a GPU and a kernel tier.
namespace shohin {

struct DeviceChoice {
  std::optional<vulkan::DeviceInfo> device;
  std::string none_because;
};

DeviceChoice choose_device(const EngineOptions& options);
// Returns nothing for "auto".
std::optional<vulkan::Tier> gpu_tier_named(std::string_view name);
vulkan::Tier choose_gpu_tier(const vulkan::DeviceInfo& device, std::optional<vulkan::Tier> wanted);

}  // namespace shohin
