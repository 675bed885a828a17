#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cpu/kernels.h"
#include "harness/cli/command.h"
#include "platform/machine.h"
#include "results/table.h"
#include "vulkan/gpu.h"

namespace shohin::cli {
namespace {

// The default tier comes first.
std::vector<std::string> kernels_of(const vulkan::DeviceInfo& device) {
  std::vector<std::string> names;
  for (const vulkan::Tier tier : vulkan::tiers_of(device)) names.emplace_back(name_of(tier));
  return names;
}

std::string note_on(const vulkan::DeviceInfo& device) {
  if (!device.unusable_because.empty()) return "unusable: " + device.unusable_because;
  return fmt::format("{}, Vulkan {}{}", device.driver, device.api_version,
                     device.software ? "; software, used only if named" : "");
}

class Devices final : public Command {
 public:
  explicit Devices(CLI::App& program) : Command(program, "devices", "List devices and their kernel tiers") {}

 private:
  int run(Progress& /*progress*/) override {
    print_devices(wants_json());
    return kPass;
  }
};

}  // namespace

void print_devices(bool as_json) {
  std::vector<std::string> tiers;
  for (const cpu::Kernels* tier : cpu::supported_tiers()) tiers.insert(tiers.begin(), tier->name);
  const std::string cpu_name = machine::cpu_name().value_or("unknown");
  const size_t memory = machine::total_memory().value_or(0);
  nlohmann::ordered_json document = {
      {"cpu", {{"name", cpu_name}, {"cores", machine::usable_cores()}, {"memory_bytes", memory}, {"kernels", tiers}}},
      {"gpus", nlohmann::ordered_json::array()}};
  std::vector<std::vector<std::string>> rows = {
      {"DEVICE", "NAME", "MEMORY", "KERNELS", "NOTES"},
      {"cpu", cpu_name, format_bytes(memory), fmt::format("{}", fmt::join(tiers, ", ")),
       fmt::format("{} cores", machine::usable_cores())}};

  const vulkan::DeviceList list = vulkan::list_devices();
  for (const vulkan::DeviceInfo& device : list.devices) {
    const std::vector<std::string> kernels = kernels_of(device);
    rows.push_back({std::to_string(device.index), device.name, format_bytes(device.memory_bytes),
                    fmt::format("{}", fmt::join(kernels, ", ")), note_on(device)});
    document["gpus"].push_back({{"index", device.index},
                                {"name", device.name},
                                {"driver", device.driver},
                                {"api_version", device.api_version},
                                {"software", device.software},
                                {"usable", device.unusable_because.empty()},
                                {"memory_bytes", device.memory_bytes},
                                {"kernels", kernels}});
  }
  if (list.devices.empty()) document["no_gpu_because"] = list.empty_because;
  const std::string absence = list.devices.empty() ? fmt::format("No GPU: {}.\n", list.empty_because) : "";
  as_json ? print_json(document) : print(results::format_table(rows) + absence);
}

std::unique_ptr<Command> make_devices(CLI::App& program) { return std::make_unique<Devices>(program); }

}  // namespace shohin::cli
