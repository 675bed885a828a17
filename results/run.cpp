#include "results/run.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace shohin::results {
namespace {

constexpr std::array<std::string_view, 4> kVerdictNames = {"pass", "fail", "inconclusive", "skipped"};

}  // namespace

std::string_view name_of(Verdict verdict) { return kVerdictNames.at(static_cast<size_t>(verdict)); }

Verdict verdict_named(std::string_view name) {
  const auto* found = std::find(kVerdictNames.begin(), kVerdictNames.end(), name);
  if (found == kVerdictNames.end()) throw std::runtime_error("unknown verdict " + std::string(name));
  return static_cast<Verdict>(found - kVerdictNames.begin());
}

Verdict overall_verdict(std::span<const Check> checks) {
  for (const Verdict verdict : {Verdict::kFail, Verdict::kInconclusive, Verdict::kPass}) {
    if (std::any_of(checks.begin(), checks.end(), [&](const Check& check) { return check.verdict == verdict; })) {
      return verdict;
    }
  }
  return Verdict::kInconclusive;
}

}  // namespace shohin::results
