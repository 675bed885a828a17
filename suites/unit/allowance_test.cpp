#include "platform/allowance.h"

#include <fstream>
#include <numeric>

#include "suites/unit/support.h"

namespace shohin::test {
namespace {

class Allowance : public testing::Test {
 protected:
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((folder_ / path).parent_path());
    std::ofstream(folder_ / path) << text << "\n";
  }

  void describe_cpus(const std::string& file, const std::vector<std::string>& values) const {
    for (size_t cpu = 0; cpu < values.size(); ++cpu)
      write(fmt::format("sys/devices/system/cpu/cpu{}/{}", cpu, file), values[cpu]);
  }

  size_t cores_among(size_t first, size_t count) const {
    std::vector<size_t> cpus(count);
    std::iota(cpus.begin(), cpus.end(), first);
    return machine::allowed_cores(folder_ / "", cpus);
  }

  std::optional<size_t> memory() const { return machine::allowed_memory(folder_ / ""); }

  TemporaryFolder folder_;
};

TEST_F(Allowance, MissingCgroupFilesMeanNoLimit) {
  EXPECT_EQ(cores_among(0, 6), 6);
  EXPECT_EQ(memory(), std::nullopt);
}

TEST_F(Allowance, SiblingsCountOnceAndEfficiencyCoresOnlyWhereThereAreNoOthers) {
  describe_cpus("topology/thread_siblings_list", {"0-1", "0-1", "2-3", "2-3", "4", "5", "6", "7"});
  EXPECT_EQ(cores_among(0, 8), 6);
  write("sys/devices/cpu_atom/cpus", "4-6,7");
  EXPECT_EQ(cores_among(0, 8), 2);
  EXPECT_EQ(cores_among(3, 5), 1);
  EXPECT_EQ(cores_among(4, 4), 4);
}

TEST_F(Allowance, LittleArmCoresAreLeftOutButNotSlowerBigOnes) {
  describe_cpus("cpu_capacity", {"414", "414", "414", "414", "870", "870", "1024"});
  EXPECT_EQ(cores_among(0, 7), 3);
  EXPECT_EQ(cores_among(0, 4), 4);
}

TEST_F(Allowance, TheTightestQuotaOfAnyAncestorApplies) {
  write("proc/self/cgroup", "0::/pod/box");
  write("sys/fs/cgroup/pod/box/cpu.max", "max 100000");
  EXPECT_EQ(cores_among(0, 16), 16);
  write("sys/fs/cgroup/pod/cpu.max", "350000 100000");
  EXPECT_EQ(cores_among(0, 16), 3);
  EXPECT_EQ(cores_among(0, 2), 2);
  write("sys/fs/cgroup/pod/box/cpu.max", "5000 10000");
  EXPECT_EQ(cores_among(0, 16), 1);
}

TEST_F(Allowance, MemoryIsTheLimitLessWhatCannotBeReclaimed) {
  write("proc/self/cgroup", "0::/pod/box");
  write("sys/fs/cgroup/pod/box/memory.max", "max");
  EXPECT_EQ(memory(), std::nullopt);
  write("sys/fs/cgroup/pod/memory.max", "8000");
  write("sys/fs/cgroup/pod/memory.current", "7000");
  write("sys/fs/cgroup/pod/memory.stat", "anon 2000\nfile 5000\ninactive_file 3000\nactive_file 1500");
  EXPECT_EQ(memory(), 5500);
  write("sys/fs/cgroup/pod/box/memory.high", "3000");
  write("sys/fs/cgroup/pod/box/memory.current", "1000");
  EXPECT_EQ(memory(), 2000);
  write("sys/fs/cgroup/pod/box/memory.current", "3500");
  EXPECT_EQ(memory(), 0);
}

TEST_F(Allowance, CgroupV1IsReadWhenAContainerSeesItsGroupAsTheRoot) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f\n1:name=systemd:/");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(cores_among(0, 16), 16);
  EXPECT_EQ(memory(), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "7000");
  write("sys/fs/cgroup/memory/memory.stat",
        "inactive_file 1\nactive_file 1\ntotal_inactive_file 900\ntotal_active_file 100");
  EXPECT_EQ(cores_among(0, 16), 4);
  EXPECT_EQ(memory(), 2000);
}

}  // namespace
}  // namespace shohin::test
