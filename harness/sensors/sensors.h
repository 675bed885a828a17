#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "results/run.h"

namespace shohin {

class Nvml;

// Where readings come from: files under a root, and commands.
struct System {
  std::filesystem::path root;
  // Empty if there is no such command.
  std::function<std::string(const std::vector<std::string>& command)> output_of;

  static System real();
};

// The state of a Linux machine, a Jetson or a Mac, as far as it can be read without root.
class Sensors {
 public:
  // NVML is asked about the GPU of this name, if there is one.
  explicit Sensors(const std::string& gpu_name = "", System system = System::real());

  results::Conditions conditions() const;
  // The power of the whole board if it has a sensor, or else of the GPU.
  std::optional<double> watts() const;
  std::optional<double> celsius() const;
  // The machine was throttled if throttle_events() has risen, or while throttling() is true.
  double throttle_events() const;
  bool throttling() const;

 private:
  using Path = std::filesystem::path;

  std::string text(const Path& path) const;
  std::optional<double> number(const Path& path) const;
  std::vector<Path> entries(const Path& folder, std::string_view start) const;

  std::string power_source() const;
  std::string jetson_power_mode() const;
  void add_jetson(results::Conditions& conditions) const;
  void add_mac(results::Conditions& conditions) const;
  std::optional<double> mac_thermal_level() const;

  System system_;
  std::string battery_report_;  // Only a Mac gives one.
  std::optional<Path> rail_folder_;
  int total_rail_ = 0;
  std::shared_ptr<const Nvml> nvml_;
};

}  // namespace shohin
