#include "results/import/import.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "results/compare/figure.h"
#include "results/words.h"

namespace shohin::results {
namespace {

// vLLM keeps individual samples only on request, so its medians are stored in their place.
Run vllm_run(const Record& record) {
  const NumberReader numbers({}, {}, '.');
  const auto number = [&](const char* key) { return numbers.read(record, key); };
  const double completed = number("completed");
  if (completed == 0) refuse("line {}: vLLM's run completed no request", record.line);
  const std::string streams = record.text("maxconcurrency");
  const std::string rate = record.text("requestrate");
  const bool paced = !rate.empty() && rate != "inf";
  Check check{paced ? "load.r" + rate : "load.c" + (streams.empty() ? record.text("completed") : streams),
              Verdict::kPass,
              fmt::format("{} tokens/s over {} requests", rounded(number("outputthroughput")), completed)};
  check.samples = {{"throughput", "all", number("outputthroughput"), "tokens/s"},
                   {"prompt_tokens", "mean", number("totalinputtokens") / completed, "tokens"},
                   {"output_tokens", "mean", number("totaloutputtokens") / completed, "tokens"}};
  for (const std::string metric : {"ttft", "tpot", "itl", "e2el"}) {
    for (const std::string statistic : {"median", "mean", "p99"}) {
      const std::string key = fmt::format("{}{}ms", statistic, metric);
      const std::string name = statistic == "median" ? metric : fmt::format("{}_{}", metric, statistic);
      // A time of 0 was not measured, as between the tokens of replies that have only one.
      const double milliseconds = record.cells.contains(key) ? number(key.c_str()) : 0;
      if (milliseconds > 0) check.samples.push_back({name, statistic, milliseconds / 1e3, "s"});
    }
  }
  return {.conditions = {{"model.name", record.text("modelid")},
                         {"runtime.name", "vLLM"},
                         {"source.date", DateReader({}, "date").read(record)}},
          .checks = {std::move(check)}};
}

std::vector<Run> runs_in(std::string_view text, const ImportOptions& options) {
  std::vector<Record> records;
  const TableKind csv{key_of,
                      [](const auto& keys) { return std::ranges::count(keys, "avgts") > 0 && keys.size() > 3; }};
  if (text.find("\"avg_ts\":") == std::string_view::npos) {
    read_tables(text, csv, [&](Record record) { records.push_back(std::move(record)); }, [](std::string_view) {});
  }
  if (!records.empty()) return llama_bench_records(records, options);
  for (const auto reader : {llama_bench_markdown, claim_table}) {
    if (std::vector<Run> runs = reader(text, options); !runs.empty()) return runs;
  }
  records = read_json_objects(text);
  if (!records.empty() && records.front().cells.contains("avgts")) return llama_bench_records(records, options);
  std::vector<Run> runs;
  for (const Record& record : records) {
    if (record.cells.contains("outputthroughput")) runs.push_back(vllm_run(record));
  }
  return runs;
}

// Derives a run's uid from its content, as two 64-bit FNV-1a hashes with different offsets.
std::string uid_for(const Run& run) {
  std::string text = nlohmann::json(run.conditions).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  for (const Check& check : run.checks) {
    for (const Sample& sample : check.samples)
      text += fmt::format("|{}|{}|{}", check.name, sample.metric, sample.value);
  }
  std::string uid;
  constexpr uint64_t kFnvPrime = 0x100000001b3U;
  for (uint64_t hash : {0xcbf29ce484222325U, 0x6c62272e07bb0142U}) {
    for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * kFnvPrime;
    uid += fmt::format("{:016x}", hash);
  }
  return uid;
}

}  // namespace

std::vector<Run> import_runs(std::string_view text, const ImportOptions& options) {
  std::vector<Run> runs = runs_in(text, options);
  if (runs.empty()) {
    refuse(
        "it holds no figure. Expected llama-bench's output, vLLM's JSON, or a table with the columns model, metric and "
        "value");
  }
  if (runs.size() > ImportOptions::kMaxRecords)
    refuse("it has {} runs; the limit is {}", runs.size(), ImportOptions::kMaxRecords);
  for (Run& run : runs) {
    run.command = "import";
    run.verdict = Verdict::kPass;
    for (const auto& [name, value] : options.conditions) run.conditions[name] = value;
    std::erase_if(run.conditions, [](const auto& condition) { return condition.second.empty(); });
    run.conditions.insert({{"source.kind", "imported"},
                           {"runtime.name", kUnknown},
                           {"machine.id", kUnknown},
                           {"model.sha256", kUnknown}});
    run.uid = uid_for(run);
  }
  return runs;
}

}  // namespace shohin::results
