#include "harness/sensors/nvml.h"

#include <dlfcn.h>

#include <array>
#include <vector>

namespace shohin {
namespace {

// Calls an NVML function by name. Returns whether it exists and succeeded.
template <class... Arguments>
bool nvml_call(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

std::shared_ptr<const Nvml> Nvml::open(const std::string& gpu_name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  static const bool started = library != nullptr && nvml_call(library, "nvmlInit_v2");
  std::vector<void*> named;
  void* device = nullptr;
  for (unsigned index = 0; started && nvml_call(library, "nvmlDeviceGetHandleByIndex_v2", index, &device); ++index) {
    std::array<char, 128> name{};
    if (nvml_call(library, "nvmlDeviceGetName", device, name.data(), 96U) && gpu_name == name.data())
      named.push_back(device);
  }
  return named.size() == 1 ? std::make_shared<Nvml>(library, named.front()) : nullptr;
}

template <class Value, class... Selectors>
std::optional<Value> Nvml::ask(const char* function, Selectors... selectors) const {
  Value value = 0;
  return nvml_call(library_, function, device_, selectors..., &value) ? std::optional(value) : std::nullopt;
}

std::optional<double> Nvml::watts() const {
  const auto milliwatts = ask<unsigned>("nvmlDeviceGetPowerUsage");
  return milliwatts ? std::optional(*milliwatts / 1000.0) : std::nullopt;
}

std::optional<double> Nvml::celsius() const { return ask<unsigned>("nvmlDeviceGetTemperature", 0); }
std::optional<double> Nvml::megahertz() const { return ask<unsigned>("nvmlDeviceGetClockInfo", 0); }

bool Nvml::throttling() const {
  // These are NVML's reasons for a lower clock. The software power cap is left out, because a busy card always runs at
  // it.
  constexpr unsigned long long kHardwareSlowdown = 0x8;
  constexpr unsigned long long kSoftwareThermal = 0x20;
  constexpr unsigned long long kHardwareThermal = 0x40;
  constexpr unsigned long long kPowerBrake = 0x80;
  constexpr unsigned long long kSlowdowns = kHardwareSlowdown | kSoftwareThermal | kHardwareThermal | kPowerBrake;
  return (ask<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons").value_or(0) & kSlowdowns) != 0;
}

}  // namespace shohin
