#include <fstream>
#include <random>

#include "results/intervals.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

std::vector<double> noisy_seconds() {
  std::ifstream file(source_path("suites/unit/noisy_rates.txt"));
  for (std::string comment; file.peek() == '#';) std::getline(file, comment);
  std::vector<double> seconds;
  for (double rate = 0; file >> rate;) seconds.push_back(1 / rate);
  return seconds;
}

// Replays a hundred gates, each from a different place in the recording and with its own random order within the pairs.
std::map<results::Verdict, size_t> replay_gates(double slowdown) {
  const std::vector<double> seconds = noisy_seconds();
  std::mt19937 random(1);
  std::map<results::Verdict, size_t> verdicts;
  for (size_t gate = 0; gate < 100; ++gate) {
    std::vector<double> baseline;
    std::vector<double> candidate;
    results::Verdict verdict = results::Verdict::kInconclusive;
    for (size_t pairs = 1; pairs <= results::kDefaultMaxPairs && verdict == results::Verdict::kInconclusive; ++pairs) {
      const size_t at = gate * seconds.size() / 100 + 2 * pairs;
      const size_t first = random() % 2;
      baseline.push_back(seconds[(at + first) % seconds.size()]);
      candidate.push_back(seconds[(at + 1 - first) % seconds.size()] * (1 + slowdown));
      if (pairs < results::kMinPairs || pairs % results::kPairsPerLook != 0) continue;
      verdict = results::judge(results::paired_slowdown(baseline, candidate), results::kPairedBudget);
    }
    ++verdicts[verdict];
  }
  for (const auto& [verdict, count] : verdicts) std::cout << name_of(verdict) << " " << count << "\n";
  return verdicts;
}

TEST(GateErrorRates, AProgramPassesAgainstItself) {
  auto verdicts = replay_gates(0);
  EXPECT_LE(verdicts[results::Verdict::kFail], 2);
  EXPECT_GE(verdicts[results::Verdict::kPass], 90);
}

TEST(GateErrorRates, ATenthSlowerIsCaught) { EXPECT_GE(replay_gates(0.1)[results::Verdict::kFail], 90); }

TEST(Intervals, KnownValues) {
  const results::Interval half = results::share_interval(20, 40);
  EXPECT_NEAR(half.low, 0.352, 0.001);
  EXPECT_NEAR(half.high, 0.648, 0.001);
  EXPECT_NEAR(results::share_interval(0, 10).high, 0.278, 0.001);
  EXPECT_NEAR(results::sign_test(5, 0), 1.0 / 32, 1e-12);
  EXPECT_NEAR(results::sign_test(2, 2), 11.0 / 16, 1e-12);
}

}  // namespace
}  // namespace shohin::test
