// A GPU's profile as a table and as samples.
#include <fmt/format.h>

#include <algorithm>

#include "harness/speed/bench.h"
#include "results/table.h"

namespace shohin::speed {
namespace {

std::string rate_cell(size_t amount, double seconds, double unit) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", static_cast<double>(amount) / seconds / unit) : "";
}

double steps_of(const Test& test) { return static_cast<double>(std::max<size_t>(test.generation, 1)); }

double kernel_seconds(const Profile& profile) {
  double total = 0;
  for (const KernelTime& kernel : profile.kernels) total += kernel.seconds;
  return total;
}

std::string describe_profile(const Test& test, Profile profile) {
  std::ranges::sort(profile.kernels, std::greater(), &KernelTime::seconds);
  const double steps = steps_of(test);
  const double total = kernel_seconds(profile);
  std::vector<std::vector<std::string>> rows = {
      {"KERNEL", "CALLS", "MICROSECONDS EACH", "SHARE", "GB/S", "TOP/S", "VARIANT"}};
  for (const KernelTime& kernel : profile.kernels) {
    const auto calls = static_cast<double>(kernel.calls);
    rows.push_back({kernel.name, fmt::format("{:g}", calls / steps),
                    fmt::format("{:.1f}", 1e6 * kernel.seconds / calls),
                    fmt::format("{:.1f}%", 100 * kernel.seconds / total), rate_cell(kernel.bytes, kernel.seconds, 1e9),
                    rate_cell(kernel.operations, kernel.seconds, 1e12), kernel.variant});
  }
  return fmt::format("\nA step of {}\n{}", test.name(), results::format_table(rows));
}

}  // namespace

results::Check profile_check(const Test& test) {
  const Profile& profile = test.profile.value();
  const double steps = steps_of(test);
  const auto transfers = static_cast<double>(2 * profile.runs);
  const double transfer_seconds = (profile.seconds - kernel_seconds(profile)) / transfers;
  results::Check check{
      "profile." + test.name(), results::Verdict::kPass,
      fmt::format("a step has {:.3f} ms of kernels, and {:g} host-device transfers of {:.0f} microseconds",
                  1e3 * kernel_seconds(profile) / steps, transfers / steps, 1e6 * transfer_seconds)};
  check.samples.push_back({"crossing", "host and device", transfer_seconds, "s"});
  for (const KernelTime& kernel : profile.kernels) {
    const std::string subject =
        kernel.variant.empty() ? kernel.name : fmt::format("{}, {}", kernel.name, kernel.variant);
    check.samples.push_back({"kernel_time", subject, kernel.seconds / steps, "s a step"});
    if (kernel.bytes > 0 && kernel.seconds > 0)
      check.samples.push_back(
          {"kernel_bandwidth", subject, static_cast<double>(kernel.bytes) / kernel.seconds, "bytes/s"});
  }
  return check;
}

std::string describe_profiles(const Measurements& measurements) {
  std::string text;
  for (const Test& test : measurements.tests) text += test.profile ? describe_profile(test, *test.profile) : "";
  return text;
}

}  // namespace shohin::speed
