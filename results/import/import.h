#pragma once

#include "results/import/records.h"
#include "results/run.h"

namespace shohin::results {

struct ImportOptions {
  static constexpr size_t kMaxBytes = size_t{16} << 20;
  static constexpr size_t kMaxRecords = 10000;

  std::optional<char> decimal_mark;
  Conditions conditions;  // These override or add to the conditions in the file.
};

// Reads llama-bench's Markdown, CSV, JSON or JSONL, vLLM's JSON, or a table of claims. The same figures always get the
// same uids, so that a second import adds nothing.
std::vector<Run> import_runs(std::string_view text, const ImportOptions& options);

// The readers of the individual formats. import_runs() adds the uids and verdicts.
std::vector<Run> llama_bench_markdown(std::string_view text, const ImportOptions& options);
std::vector<Run> llama_bench_records(std::span<const Record> records, const ImportOptions& options);
std::vector<Run> claim_table(std::string_view text, const ImportOptions& options);

}  // namespace shohin::results
