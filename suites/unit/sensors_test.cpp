#include <fstream>

#include "harness/sensors/meter.h"
#include "platform/strings.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

// A machine made of files in a folder, and of commands with recorded outputs.
class Machines : public testing::Test {
 protected:
  void put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << "\n";
  }

  Sensors sensors() const {
    return Sensors("", {root_ / "", [this](const std::vector<std::string>& command) {
                          const auto found =
                              outputs_.find(command[0] == "pmset" && command.size() == 3 ? "battery" : command[0]);
                          return found != outputs_.end() ? found->second : "";
                        }});
  }

  void add_rails() const {
    for (const auto& [file, text] : {std::pair("in1_label", "VDD_IN"),
                                     {"in1_input", "4896"},
                                     {"curr1_input", "1080"},
                                     {"in2_label", "VDD_SOC"},
                                     {"in2_input", "4888"},
                                     {"curr2_input", "168"}}) {
      put(std::string("sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1/") + file, text);
    }
  }

  static bool has_recordings() { return std::filesystem::exists(source_path("../shared/data/systems")); }
  static std::string recorded(const std::string& name) {
    return read_file(source_path("../shared/data/systems/" + name + ".txt"), 1 << 20);
  }

  TemporaryFolder root_;
  std::map<std::string, std::string> outputs_;
};

TEST_F(Machines, WhatCannotBeReadIsUnknown) {
  const results::Conditions conditions = sensors().conditions();
  EXPECT_THAT(conditions, testing::Each(testing::Pair(testing::_, "unknown")));
  EXPECT_TRUE(conditions.contains("power.mode"));
  EXPECT_FALSE(Meter(sensors()).stop().watts);
}

TEST_F(Machines, AJetsonIsReadFromItsFiles) {
  put("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1");
  put("var/lib/nvpmodel/status", "pmode:0002 fmode:quiet");
  put("etc/nvpmodel.conf", "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >");
  put("sys/class/devfreq/17000000.gpu/cur_freq", "306000000");
  put("sys/class/thermal/thermal_zone0/temp", "58250");
  put("sys/class/thermal/thermal_zone1/temp", "");
  put("sys/class/hwmon/hwmon3/name", "soctherm_oc");
  put("sys/class/hwmon/hwmon3/oc3_event_cnt", "7");
  add_rails();
  const Sensors board = sensors();
  EXPECT_THAT(board.conditions(), testing::IsSupersetOf(results::Conditions{{"jetson.release", "36.4.3"},
                                                                            {"power.mode", "MAXN_SUPER"},
                                                                            {"gpu.mhz", "306"},
                                                                            {"machine.celsius", "58.25"},
                                                                            {"power.watts", "5.2877"}}));
  const Meter::Reading calm = Meter(board).stop();
  EXPECT_NEAR(calm.watts.value(), 4.896 * 1.08, 1e-9);
  EXPECT_FALSE(calm.throttled);
  Meter meter(board);
  put("sys/class/hwmon/hwmon3/oc3_event_cnt", "8");
  EXPECT_TRUE(meter.stop().throttled);
}

TEST_F(Machines, AJetsonIsReadFromItsCommands) {
  put("etc/nv_tegra_release", "# R36 (release), REVISION: 5.0, GCID: 1\n# KERNEL_VARIANT: oot");
  const std::string start = "01-02-2026 03:04:05 RAM 1000/8000MB (lfb 2x4MB) CPU [5%@1000,0%@1000] ";
  const std::string end = "GR3D_FREQ 50%@[600] cpu@40.5C gpu@41C VDD_IN 12345mW/6000mW VDD_SOC 2000mW/1500mW\n";
  outputs_ = {{"nvpmodel", "NV Power Mode: 15W\n0\n"}, {"tegrastats", start + "EMC_FREQ 10%@2133 " + end}};
  EXPECT_THAT(sensors().conditions(), testing::IsSupersetOf(results::Conditions{{"jetson.release", "36.5.0"},
                                                                                {"power.mode", "15W"},
                                                                                {"jetson.memory_mhz", "2133"},
                                                                                {"power.watts", "12.345"}}));
  // Without root, tegrastats leaves out the memory clock.
  outputs_["tegrastats"] = start + end;
  EXPECT_THAT(sensors().conditions(),
              testing::IsSupersetOf(results::Conditions{{"jetson.memory_mhz", "unknown"}, {"power.watts", "12.345"}}));
}

TEST_F(Machines, AMacIsReadFromItsCommands) {
  outputs_ = {{"battery", "Now drawing from 'Battery Power'\n -InternalBattery-0 (id=1)\t50%; discharging\n"},
              {"pmset", "Currently in use:\n sleep                1\n lowpowermode         0\n"},
              {"notifyutil", "com.apple.system.thermalpressurelevel 2\n"},
              {"sysctl",
               "hw.perflevel0.physicalcpu: 6\nhw.perflevel0.physicalcpu_max: 8\nhw.perflevel1.physicalcpu: 2\n"
               "machdep.cpu.brand_string: Apple M9\nkern.memorystatus_vm_pressure_level: 2\n"}};
  EXPECT_THAT(sensors().conditions(),
              testing::IsSupersetOf(results::Conditions{{"power.source", "battery"},
                                                        {"power.mode", "normal"},
                                                        {"mac.thermal_state", "heavy"},
                                                        {"mac.performance_cores", "6"},
                                                        {"mac.chip", "Apple M9"},
                                                        {"machine.memory_pressure", "warning"}}));
  EXPECT_TRUE(sensors().throttling());
  outputs_["pmset"] = " powermode            1\n";
  EXPECT_EQ(sensors().conditions().at("power.mode"), "low");
}

TEST_F(Machines, ARealJetsonsOutputsAreRead) {
  if (!has_recordings()) GTEST_SKIP() << "../shared/data/systems is absent";
  put("etc/nv_tegra_release", recorded("jetson-nv_tegra_release"));
  outputs_ = {{"nvpmodel", recorded("jetson-nvpmodel-q")}, {"tegrastats", recorded("jetson-tegrastats-root")}};
  EXPECT_THAT(sensors().conditions(), testing::IsSupersetOf(results::Conditions{{"jetson.release", "36.4.7"},
                                                                                {"power.mode", "25W"},
                                                                                {"jetson.memory_mhz", "3199"},
                                                                                {"power.watts", "21.389"}}));
  outputs_["tegrastats"] = recorded("jetson-tegrastats-user");
  EXPECT_THAT(sensors().conditions(),
              testing::IsSupersetOf(results::Conditions{{"jetson.memory_mhz", "unknown"}, {"power.watts", "4.321"}}));
}

TEST_F(Machines, ARealMacsOutputsAreRead) {
  if (!has_recordings()) GTEST_SKIP() << "../shared/data/systems is absent";
  outputs_ = {{"battery", recorded("mac-pmset-batt")},
              {"pmset", recorded("mac-pmset-g")},
              {"notifyutil", "com.apple.system.thermalpressurelevel 2\n"},
              {"sysctl", recorded("mac-sysctl-hw-m4pro") +
                             "\nmachdep.cpu.brand_string: Apple M4 Pro\nkern.memorystatus_vm_pressure_level: 2\n"}};
  EXPECT_THAT(sensors().conditions(),
              testing::IsSupersetOf(results::Conditions{{"power.source", "battery"},
                                                        {"power.mode", "normal"},
                                                        {"mac.thermal_state", "heavy"},
                                                        {"mac.performance_cores", "10"},
                                                        {"mac.chip", "Apple M4 Pro"},
                                                        {"machine.memory_pressure", "warning"}}));
  EXPECT_TRUE(sensors().throttling());
  outputs_["pmset"] = " powermode            1\n";
  EXPECT_EQ(sensors().conditions().at("power.mode"), "low");
}

}  // namespace
}  // namespace shohin::test
