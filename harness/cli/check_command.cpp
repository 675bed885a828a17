#include "harness/cli/check_command.h"

#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "results/report.h"

namespace shohin::cli {

CheckCommand::CheckCommand(CLI::App& program, const std::string& name, const std::string& description)
    : Command(program, name, description) {
  request_.command = name;
  add_model(flags(), request_.model);
  add_database(flags(), request_.database);
  flags().add_option("--label", request_.label, "A note of up to 1000 bytes to store with the run");
}

void CheckCommand::add_verify() {
  CheckRequest::Verification& verification = request_.verify.emplace();
  CLI::Option* manifest = flags().add_option("--manifest", verification.manifest,
                                             "Your list of files and hashes: sha256sum's output, JSON or a table");
  flags().add_option("--sha256", verification.sha256, "The hash that the file must have")->excludes(manifest);
}

parity::Options& CheckCommand::add_parity() {
  parity::Options& options = request_.parity.emplace();
  flags().add_option("--base", request_.base, "Another file for the reference, to judge a repacked or damaged one");
  flags().add_option("-f,--file", request_.text_file, "A UTF-8 text to run in place of the built-in one");
  add_count(flags(), "--tokens", options.most_tokens, 2, parity::Options::kMaxTokens,
            "The most tokens for the exact and the logits part");
  add_count(flags(), "--budget", options.budget_seconds, 1, 1'000'000, "Seconds of the reference's time for those two");
  return options;
}

speed::Options& CheckCommand::add_bench(speed::Options defaults) {
  speed::Options& options = request_.bench.emplace(std::move(defaults));
  add_counts(flags(), "-p,--n-prompt", options.prompts, "Prompt lengths to time; 0 for none");
  add_counts(flags(), "-n,--n-gen", options.generations, "Generation lengths to time; 0 for none");
  add_count(flags(), "-r,--repetitions", options.repeats, 1, speed::Options::kMaxRepeats, "Repeats of each test");
  return options;
}

void CheckCommand::add_engine() { add_engine_flags(flags(), request_.engine); }

int CheckCommand::run(Progress& progress) {
  constexpr size_t kMaxLabelBytes = 1000;
  if (request_.label.size() > kMaxLabelBytes)
    fail("--label has {} bytes; the limit is {}", request_.label.size(), kMaxLabelBytes);
  const Findings findings = run_checks(request_, progress);
  progress.say(fmt::format("stored as run {} in {}", findings.run.id, database_path(request_.database).string()));
  show(findings);
  if (findings.run.verdict == results::Verdict::kPass) return kPass;
  return findings.run.verdict == results::Verdict::kFail ? kFailed : kInconclusive;
}

void CheckCommand::show(const Findings& findings) {
  wants_json() ? print_json(results::to_json(findings.run)) : print(results::format_run(findings.run));
}

}  // namespace shohin::cli
