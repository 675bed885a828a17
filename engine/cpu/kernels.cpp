#include "cpu/kernels.h"

#include <string>
#include <vector>

#include "platform/fail.h"
#include "platform/machine.h"

namespace shohin::cpu {

std::span<const Kernels* const> supported_tiers() {
  static const std::vector<const Kernels*> kTiers = [] {
    std::vector<const Kernels*> tiers = {&kPortableKernels};
#ifdef __x86_64__
    if (machine::has_avx2()) tiers.push_back(&kAvx2Kernels);
#endif
    return tiers;
  }();
  return kTiers;
}

const Kernels& select_tier(std::string_view name) {
  if (name == "auto") return *supported_tiers().back();
  std::string names = "auto";
  for (const Kernels* tier : supported_tiers()) {
    if (name == tier->name) return *tier;
    names.append(", ").append(tier->name);
  }
  fail("the CPU kernel tier {} does not run on this machine; these do: {}", name, names);
}

}  // namespace shohin::cpu
