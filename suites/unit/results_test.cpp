#include "results/statistics.h"
#include "results/store/store.h"
#include "results/table.h"
#include "suites/unit/support.h"

namespace shohin::test {
namespace {

using results::Check;
using results::Database;
using results::Store;
using results::Verdict;
using testing::HasSubstr;

class Stores : public testing::Test {
 protected:
  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_ / "results.db";
};

TEST_F(Stores, KeepEverySampleAndTextAsItWasGiven) {
  results::Run run{.command = "check", .label = "'); DROP TABLE runs; --\n盆栽", .conditions = {{"model.name", ""}}};
  {
    Store store(folder_ / "new" / "results.db");
    store.begin(run);
    store.add(run.id,
              {"parity", Verdict::kFail, "why", "what", {{"kl", "position 0", 0.1, "nats", 1e-3}, {"kl", "", NAN}}});
  }
  Store store(folder_ / "new" / "results.db");
  const results::Run unfinished = store.load(run.id);
  EXPECT_FALSE(unfinished.verdict);
  EXPECT_EQ(unfinished.label, run.label);
  EXPECT_EQ(unfinished.conditions, run.conditions);
  EXPECT_THAT(unfinished.started, testing::MatchesRegex("20..-..-..T..:..:..Z"));
  const std::vector<results::Sample>& samples = unfinished.checks.at(0).samples;
  EXPECT_EQ(samples.at(0).value, 0.1);
  EXPECT_EQ(samples.at(0).limit, 1e-3);
  EXPECT_TRUE(std::isnan(samples.at(1).value) && !samples.at(1).limit);
  store.finish(run.id, Verdict::kFail);
  EXPECT_EQ(store.list(5).at(0).verdict, Verdict::kFail);
  EXPECT_THAT(error_of([&] { store.load(2); }), HasSubstr("there is no run 2"));
}

TEST_F(Stores, OpenFormat1WithoutLoss) {
  Database(path_).script(read_file(source_path("suites/unit/results_format_1.sql"), 1 << 20));
  const results::Run run = Store(path_).load(1);
  EXPECT_EQ(run.verdict, Verdict::kPass);
  EXPECT_EQ(run.label, "format 1");
  EXPECT_EQ(run.conditions.at("model.bytes"), "3057120");
  EXPECT_EQ(run.checks.at(1).name, "parity.exact");
  EXPECT_EQ(run.checks.at(1).samples.at(0).value, 5e-7);
  EXPECT_EQ(run.checks.at(1).samples.at(0).limit, 1e-4);
}

TEST_F(Stores, OpenFormat2WithoutLoss) {
  Database(path_).script(read_file(source_path("suites/unit/results_format_1.sql"), 1 << 20));
  Database(path_).script(read_file(source_path("suites/unit/results_format_2.sql"), 1 << 20));
  const results::Run run = Store(path_).load(1);
  EXPECT_TRUE(run.checks.at(1).samples.at(0).throttled);
  EXPECT_THAT(run.checks.at(1).transcripts, testing::ElementsAre(testing::FieldsAre("a trial", R"({"why":"so"})")));
  EXPECT_EQ(Database(path_).integer("SELECT count(*) FROM measurements WHERE model = 'mame-Q1_0.gguf'"), 2);
}

TEST_F(Stores, GiveTheSpeedsOfEveryFormatUnderBothColumnNames) {
  for (const int format : {1, 2, 3}) {
    std::filesystem::remove(path_);
    for (int step = 1; step <= format; ++step)
      Database(path_).script(read_file(source_path(fmt::format("suites/unit/results_format_{}.sql", step)), 1 << 20));
    Database(path_).script(
        "INSERT INTO samples (check_id, metric, subject, value, unit) VALUES (1, 'tg', '', 42, 'tokens/s')");
    EXPECT_EQ(Store(path_).load(1).checks.at(1).name, "parity.exact");
    EXPECT_EQ(Database(path_).integer("PRAGMA user_version"), 3);
    EXPECT_EQ(Database(path_).integer("SELECT tokens_per_second FROM speeds WHERE tokens_a_second = 42"), 42) << format;
  }
}

TEST_F(Stores, LeaveNewerAndForeignFilesAlone) {
  const auto expect_refused = [&](const char* cause) {
    const std::string before = read_file(path_, 1 << 20);
    EXPECT_THAT(error_of([&] { const Store store(path_); }), HasSubstr(cause));
    EXPECT_TRUE(read_file(path_, 1 << 20) == before);
    std::filesystem::remove(path_);
  };
  Store(path_).list(1);
  Database(path_).script("PRAGMA user_version = 99");
  expect_refused("it has format 99");
  Database(path_).script("CREATE TABLE llama_bench (x)");
  expect_refused("belongs to another program");
  FileHandle(path_, FileHandle::Mode::kReplace).write(bytes_of(std::string(200, 'x')));
  expect_refused("not a database");
}

TEST(Verdicts, TheWorstWinsAndSkipsDoNotPass) {
  const auto overall = [](std::initializer_list<Verdict> verdicts) {
    std::vector<Check> checks;
    for (const Verdict verdict : verdicts) checks.push_back({.verdict = verdict});
    return results::overall_verdict(checks);
  };
  EXPECT_EQ(overall({Verdict::kPass, Verdict::kSkipped}), Verdict::kPass);
  EXPECT_EQ(overall({Verdict::kPass, Verdict::kInconclusive}), Verdict::kInconclusive);
  EXPECT_EQ(overall({Verdict::kInconclusive, Verdict::kFail, Verdict::kPass}), Verdict::kFail);
  EXPECT_EQ(overall({Verdict::kSkipped}), Verdict::kInconclusive);
}

TEST(Tables, AlignCharactersAndEscapeControlCharacters) {
  EXPECT_EQ(results::format_table({{"é", "x"}, {"abc", "\x1b[2J\n\xc2\x9b"}}), "é    x\nabc  \\x1b[2J\\x0a\\u009b\n");
}

TEST(Statistics, KnownValues) {
  const std::vector<double> values = {2, 9, 4, 5};
  EXPECT_EQ(results::mean(values), 5);
  EXPECT_EQ(results::median(values), 4.5);
  EXPECT_DOUBLE_EQ(results::standard_deviation(values), std::sqrt(26.0 / 3));
  EXPECT_TRUE(std::isnan(results::largest(std::array<double, 3>{1, NAN, 2})));
}

}  // namespace
}  // namespace shohin::test
