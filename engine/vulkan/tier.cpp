#include "vulkan/gpu.h"

namespace shohin::vulkan {

std::string_view name_of(Tier tier) {
  return tier == Tier::kMatrix ? "matrix" : tier == Tier::kDot ? "dot" : "portable";
}

std::vector<Tier> tiers_of(const DeviceInfo& device) {
  std::vector<Tier> tiers = {Tier::kPortable};
  if (device.integer_dot) tiers.insert(device.fast_integer_dot ? tiers.begin() : tiers.end(), Tier::kDot);
  // A software device gains nothing from cooperative matrices, and takes far longer to compile their shaders.
  if (device.matrix_side > 0) tiers.insert(device.software ? tiers.end() : tiers.begin(), Tier::kMatrix);
  return tiers;
}

}  // namespace shohin::vulkan
