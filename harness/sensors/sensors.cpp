#include "harness/sensors/sensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "harness/sensors/nvml.h"
#include "platform/process.h"
#include "platform/strings.h"
#include "shohin/error.h"

namespace shohin {
namespace {

// Orin's clocks are cut from 99 degrees on, and its sensors lag.
constexpr double kHotCelsius = 97;

std::optional<double> leading_number(std::string_view text) {
  const std::string copy(text.substr(0, 40));
  char* end = nullptr;
  const double value = std::strtod(copy.c_str(), &end);
  return end != copy.c_str() ? std::optional(value) : std::nullopt;
}

// What follows the marker, up to any of `ends`.
std::string after(std::string_view text, std::string_view marker, std::string_view ends = "\n") {
  const size_t at = text.find(marker);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + marker.size());
  return std::string(trim(text.substr(0, text.find_first_of(ends))));
}

std::string scaled(std::optional<double> value, double unit) {
  return value ? fmt::format("{:.5g}", *value / unit) : "";
}

}  // namespace

System System::real() {
  return {"/", [](const std::vector<std::string>& command) {
            try {
              Process process(command);
              // tegrastats never ends.
              process.wait(command[0] == "tegrastats" ? 0.5 : 5);
              process.stop();
              return process.output();
            } catch (const Error&) {
              return std::string();
            }
          }};
}

Sensors::Sensors(const std::string& gpu_name, System system)
    : system_(std::move(system)),
      battery_report_(system_.output_of({"pmset", "-g", "batt"})),
      nvml_(gpu_name.empty() ? nullptr : Nvml::open(gpu_name)) {
  for (const Path& chip : entries("sys/bus/i2c/drivers/ina3221", "")) {
    for (const Path& monitor : entries(chip / "hwmon", "hwmon")) {
      // The other rails are parts of this one.
      for (int rail = 1; rail <= 3; ++rail) {
        if (text(monitor / fmt::format("in{}_label", rail)) == "VDD_IN") rail_folder_ = monitor, total_rail_ = rail;
      }
    }
  }
}

// A sensor that is powered down cannot be read, and is treated as absent.
std::string Sensors::text(const Path& path) const {
  std::ifstream file(system_.root / path);
  std::string content(size_t{1} << 16, '\0');
  file.read(content.data(), static_cast<std::streamsize>(content.size()));
  return std::string(trim(std::string_view(content).substr(0, static_cast<size_t>(file.gcount()))));
}

std::optional<double> Sensors::number(const Path& path) const { return leading_number(text(path)); }

std::vector<Sensors::Path> Sensors::entries(const Path& folder, std::string_view start) const {
  std::vector<Path> found;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(system_.root / folder, absent)) {
    if (entry.path().filename().string().starts_with(start)) found.push_back(folder / entry.path().filename());
  }
  return found;
}

std::optional<double> Sensors::watts() const {
  if (!rail_folder_) return nvml_ ? nvml_->watts() : std::nullopt;
  const auto millivolts = number(*rail_folder_ / fmt::format("in{}_input", total_rail_));
  const auto milliamps = number(*rail_folder_ / fmt::format("curr{}_input", total_rail_));
  return millivolts && milliamps ? std::optional(*millivolts * *milliamps / 1e6) : std::nullopt;
}

std::optional<double> Sensors::celsius() const {
  std::optional<double> hottest = nvml_ ? nvml_->celsius() : std::nullopt;
  for (const Path& zone : entries("sys/class/thermal", "thermal_zone")) {
    if (const auto thousandths = number(zone / "temp")) hottest = std::max(hottest, std::optional(*thousandths / 1000));
  }
  return hottest;
}

double Sensors::throttle_events() const {
  double events = number("sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count").value_or(0);
  for (const Path& monitor : entries("sys/class/hwmon", "hwmon")) {
    if (text(monitor / "name") != "soctherm_oc") continue;
    for (const char* counter : {"oc1_event_cnt", "oc2_event_cnt", "oc3_event_cnt"})
      events += number(monitor / counter).value_or(0);
  }
  return events;
}

std::optional<double> Sensors::mac_thermal_level() const {
  constexpr const char* kKey = "com.apple.system.thermalpressurelevel";
  return battery_report_.empty() ? std::nullopt
                                 : leading_number(after(system_.output_of({"notifyutil", "-g", kKey}), kKey));
}

bool Sensors::throttling() const {
  return mac_thermal_level() > 0 || (nvml_ && nvml_->throttling()) || (rail_folder_ && celsius() >= kHotCelsius);
}

std::string Sensors::power_source() const {
  if (!battery_report_.empty()) {
    const std::string source = after(battery_report_, "drawing from '", "'");
    return source == "AC Power" ? "mains" : source.empty() ? "" : "battery";
  }
  std::string source = rail_folder_ ? "mains" : "";
  for (const Path& supply : entries("sys/class/power_supply", "")) {
    if (text(supply / "type") == "Mains" && number(supply / "online") == 1) return "mains";
    if (text(supply / "status") == "Discharging" && text(supply / "scope") != "Device") source = "battery";
  }
  return source;
}

// The ids differ from board to board, so the name is what counts.
std::string Sensors::jetson_power_mode() const {
  if (std::string mode = after(system_.output_of({"nvpmodel", "-q"}), "NV Power Mode:"); !mode.empty()) return mode;
  const auto id = parse_unsigned(after(text("var/lib/nvpmodel/status"), "pmode:", " \n"));
  return id ? after(text("etc/nvpmodel.conf"), fmt::format("< POWER_MODEL ID={} NAME=", *id), " >") : "";
}

void Sensors::add_jetson(results::Conditions& conditions) const {
  const std::string release = text("etc/nv_tegra_release");
  if (release.empty()) return;
  const std::string stats = system_.output_of({"tegrastats", "--interval", "200"});
  conditions["jetson.release"] = after(release, "# R", " ") + "." + after(release, "REVISION:", ",");
  conditions["power.mode"] = jetson_power_mode();
  conditions["gpu.mhz"] = scaled(number("sys/class/devfreq/17000000.gpu/cur_freq"), 1e6);
  conditions["gpu.most_mhz"] = scaled(number("sys/class/devfreq/17000000.gpu/max_freq"), 1e6);
  conditions["jetson.memory_mhz"] = after(after(stats, "EMC_FREQ ", " "), "@");
  if (conditions["power.watts"].empty())
    conditions["power.watts"] = scaled(leading_number(after(stats, "VDD_IN ")), 1000);
}

void Sensors::add_mac(results::Conditions& conditions) const {
  if (battery_report_.empty()) return;
  const std::string facts =
      system_.output_of({"sysctl", "hw", "machdep.cpu.brand_string", "kern.memorystatus_vm_pressure_level"});
  conditions["mac.chip"] = after(facts, "machdep.cpu.brand_string:");
  conditions["mac.model"] = after(facts, "hw.model:");
  conditions["mac.performance_cores"] = after(facts, "hw.perflevel0.physicalcpu:");
  const std::string pressure = after(facts, "vm_pressure_level:");
  conditions["machine.memory_pressure"] = pressure == "1"   ? "normal"
                                          : pressure == "2" ? "warning"
                                          : pressure == "4" ? "critical"
                                                            : "";
  // The key is lowpowermode, or powermode where there is a high one too.
  const std::string mode = after(system_.output_of({"pmset", "-g"}), "powermode");
  conditions["power.mode"] = mode == "0" ? "normal" : mode == "1" ? "low" : mode == "2" ? "high" : "";
  constexpr std::array kStates = {"nominal", "moderate", "heavy", "trapping", "sleeping"};
  const double level = mac_thermal_level().value_or(-1);
  conditions["mac.thermal_state"] = level >= 0 && level < kStates.size() ? kStates.at(static_cast<size_t>(level)) : "";
}

results::Conditions Sensors::conditions() const {
  const Path clocks = "sys/devices/system/cpu/cpu0/cpufreq";
  results::Conditions found = {{"machine.celsius", scaled(celsius(), 1)},
                               {"machine.cpu_mhz", scaled(number(clocks / "scaling_cur_freq"), 1000)},
                               {"machine.cpu_most_mhz", scaled(number(clocks / "scaling_max_freq"), 1000)},
                               {"machine.memory_pressure", after(text("proc/pressure/memory"), "some avg10=", " ")},
                               {"power.mode", ""},
                               {"power.source", power_source()},
                               {"power.watts", scaled(watts(), 1)}};
  if (nvml_) found.insert({{"gpu.celsius", scaled(nvml_->celsius(), 1)}, {"gpu.mhz", scaled(nvml_->megahertz(), 1)}});
  add_jetson(found);
  add_mac(found);
  for (auto& [name, value] : found) {
    if (value.empty()) value = results::kUnknown;
  }
  return found;
}

}  // namespace shohin
