// summarize.comp and top_k.comp.
#include <gtest/gtest.h>

#include "suites/shaders/cases.h"
#include "suites/shaders/expected.h"
#include "vulkan/op_dispatches.h"

namespace shohin::shader_test {
namespace {

using vulkan::TopKRecord;

// The rows of each case. The later ones have too many ties for the list, and a NaN.
enum LogitsRow : uint8_t { kRandomRow, kBestLastRow, kTiedRow, kNanRow, kLogitsRows };

// A logit's weight passes through one exp() for each join, and no row takes more than 24 joins. Their arguments add up
// to the logit's distance from the top.
void expect_summary(std::string_view shader, const RunSummary& actual, std::span<const float> logits) {
  if (std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); })) {
    EXPECT_FALSE(std::isfinite(actual.top) && std::isfinite(actual.total)) << shader << " lost a NaN";
    return;
  }
  const float top = std::ranges::max(logits);
  Expected total;
  for (const float logit : logits) {
    const double weight = std::exp(double{logit} - top);
    total.value += weight;
    total.bound += weight * (exp_error(logit - top) + 24 * (exp_error(0) + 2 * kFp32Error));
  }
  expect_within(fmt::format("{}, top and total", shader), std::array{actual.top, actual.total},
                std::array{Expected{top}, total}, 2);
}

void expect_candidates(const TopKRecord& record, std::span<const float> logits) {
  constexpr size_t kGroups = 2 * TopKRecord::kWanted;
  std::vector<float> tops(std::min(kGroups, ceil_div(logits.size(), kLogitRun)), -INFINITY);
  for (size_t token = 0; token < logits.size(); ++token) {
    float& top = tops[token / kLogitRun % kGroups];
    top = std::max(top, logits[token]);
  }
  std::ranges::sort(tops, std::greater());
  ASSERT_EQ(record.floor, tops[std::min(TopKRecord::kWanted, tops.size()) - 1]) << "top_k chose the wrong floor";

  std::map<Token, float> expected;
  for (size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] >= record.floor) expected[static_cast<Token>(token)] = logits[token];
  }
  if (expected.size() > TopKRecord::kCapacity) {
    EXPECT_GT(record.count, TopKRecord::kCapacity) << "top_k did not say that its list is cut short";
    return;
  }
  ASSERT_EQ(record.count, expected.size()) << "top_k listed the wrong number of candidates";
  std::map<Token, float> listed;
  for (const Candidate& candidate : std::span(record.candidates).first(record.count))
    listed[candidate.token] = candidate.logit;
  EXPECT_TRUE(listed == expected) << "top_k listed the wrong candidates";
  const auto untouched = [](const Candidate& candidate) { return candidate.token == -1; };
  EXPECT_TRUE(std::ranges::all_of(std::span(record.candidates).subspan(record.count), untouched))
      << "top_k wrote past its list";
}

void run_logits(Rig& rig, size_t vocab_size, size_t rows) {
  const size_t runs = ceil_div(vocab_size, kLogitRun);
  std::vector<float> logits = rig.random_floats(rows * vocab_size, 3, -20);
  if (rows == kLogitsRows) {
    logits[(kBestLastRow + 1) * vocab_size - 1] = 5;
    std::fill_n(&logits[kTiedRow * vocab_size], vocab_size, 1.5F);
    logits[kNanRow * vocab_size + vocab_size / 2] = NAN;
  }
  const Region summaries = rig.output(rows * runs * sizeof(RunSummary));
  const Region records = rig.output(rows * sizeof(TopKRecord));
  const Call steps = vulkan::top_k_dispatches(
      {rig.input(logits).address, summaries.address, records.address, static_cast<uint32_t>(vocab_size)}, rows);
  const auto row_of = [&](size_t row) { return std::span<const float>(logits).subspan(row * vocab_size, vocab_size); };

  if (rig.run({steps.at(0)}, logits.size() * sizeof(float))) {
    const std::vector<RunSummary> actual = rig.read<RunSummary>(summaries);
    for (size_t i = 0; i < actual.size() && !testing::Test::HasFailure(); ++i) {
      const size_t first = i % runs * kLogitRun;
      expect_summary("summarize", actual[i], row_of(i / runs).subspan(first, std::min(kLogitRun, vocab_size - first)));
    }
  }
  if (!rig.run({steps.at(1)}, summaries.size)) return;
  const std::vector<TopKRecord> actual = rig.read<TopKRecord>(records);
  for (size_t row = 0; row < rows; ++row) {
    SCOPED_TRACE(fmt::format("row {}", row));
    expect_summary("top_k", actual[row].row, row_of(row));
    if (row != kNanRow) expect_candidates(actual[row], row_of(row));
  }
}

}  // namespace

Cases logits_cases(const Rig& rig, Selection selection) {
  if (rig.target().tier != Tier::kPortable) return {};
  if (selection == Selection::kTiming) {
    return {{"top_k_27b_1_tokens", [](Rig& own) { run_logits(own, 248320, 1); }},
            {"top_k_27b_8_tokens", [](Rig& own) { run_logits(own, 248320, 8); }}};
  }
  Cases cases;
  // The last has more runs than top_k.comp has room to list.
  for (const size_t vocab_size : {33U, 256U, 701U, 32769U, 248320U, 262400U})
    cases.push_back(
        {fmt::format("top_k_vocab_{}", vocab_size), [=](Rig& own) { run_logits(own, vocab_size, kLogitsRows); }});
  return cases;
}

}  // namespace shohin::shader_test
