// Chooses among the kernel tiers. Each tier is compiled in its own file with its own instruction set, and is offered
// only if this CPU supports that set.
#include "cpu/kernels.h"

#include <string>
#include <vector>

#include "platform/fail.h"
#include "platform/machine.h"

namespace shohin::cpu {
namespace {

// Makes a tier that is a copy of another with one matmul kernel added.
[[maybe_unused]] Kernels extended(Kernels tier, const char* name, MatmulKernel Kernels::* member, MatmulKernel kernel) {
  tier.name = name;
  tier.*member = kernel;
  return tier;
}

std::vector<const Kernels*> find_tiers() {
  std::vector<const Kernels*> tiers = {&kPortableKernels};
#if defined(__x86_64__)
  static const Kernels kAmx = extended(kAvx512Kernels, "amx", &Kernels::tiles, kAmxTiles);
  if (machine::has_avx2()) tiers.push_back(&kAvx2Kernels);
  if (machine::has_avx512()) tiers.push_back(&kAvx512Kernels);
  if (machine::has_avx512() && machine::enable_amx()) tiers.push_back(&kAmx);
#elif defined(__aarch64__)
  static const Kernels kDotprod = extended(kNeonKernels, "dotprod", &Kernels::codes, kDotprodCodes);
  tiers.push_back(&kNeonKernels);
  if (machine::has_dotprod()) tiers.push_back(&kDotprod);
#endif
  return tiers;
}

}  // namespace

std::span<const Kernels* const> supported_tiers() {
  static const std::vector<const Kernels*> kTiers = find_tiers();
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
