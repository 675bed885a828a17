#include "results/evidence.h"

#include <csignal>

#include "harness/record/recorder.h"
#include "harness/speed/bench.h"
#include "platform/process.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using results::Verdict;
using testing::HasSubstr;

TEST(Evidence, ARequiredRowThatIsMissingMakesTheRunInconclusive) {
  const TemporaryFolder folder;
  Progress silent;
  Recorder recorder({"check", folder / "results.db"}, results::Conditions(), silent);
  recorder.record({"verify", Verdict::kPass});
  const results::Run run = recorder.finish(std::vector<std::string>{"verify", "parity.blocks"});
  EXPECT_EQ(run.verdict, Verdict::kInconclusive);
  EXPECT_EQ(run.deciding_check()->name, "parity.blocks");
  EXPECT_THAT(results::claims_of(run).established, testing::IsEmpty());
}

TEST(Evidence, AnExitCodeThatCannotBeReadIsNotZero) {
  const auto earlier = std::signal(SIGCHLD, SIG_IGN);
  Process child({"false"});
  const std::optional<Process::Ending> ending = child.wait(60);
  std::signal(SIGCHLD, earlier);
  ASSERT_TRUE(ending);
  EXPECT_EQ(ending->code, std::nullopt);
  EXPECT_THAT(child.describe_ending(), HasSubstr("how it ended is not known"));
}

TEST(Evidence, AShareOfBandwidthOverTheWholeIsNeverShown) {
  const Loaded loaded(builtin("mame-Q1_0.gguf"));
  speed::Measurements measured{.plan = make_plan(loaded.model, on_cpu().options),
                               .tests = {{.generation = 1, .seconds = {1}, .readings = {{}}}}};
  const auto shown = [&](double share) {
    const auto bytes = static_cast<double>(speed::bytes_per_token(loaded.model, measured.plan, Place::kCpu, 0));
    measured.devices = {{Place::kCpu, {bytes / share}}};
    return results::Run{.checks = speed::to_checks(loaded.model, measured)}.find("bench.bandwidth")->reason;
  };
  EXPECT_THAT(shown(0.8), HasSubstr("uses 80%"));
  EXPECT_THAT(shown(1.14), HasSubstr("no share: the model fits in the cache"));
  measured.plan.cpu_memory.weights = 4'000'000'000;
  EXPECT_THAT(shown(1.14), HasSubstr("no share: tg1 outran every probe"));
}

}  // namespace
}  // namespace shohin::test
