#include "harness/cli/check_command.h"

namespace shohin::cli {

CheckCommand::CheckCommand(CLI::App& program, const std::string& name, const std::string& description)
    : StoringCommand(program, name, description) {
  add_model(flags(), request_.model);
}

void CheckCommand::add_verify() { add_pin(flags(), request_.verify.emplace()); }

parity::Options& CheckCommand::add_parity() {
  parity::Options& options = request_.parity.emplace();
  flags().add_option("--base", request_.base, "Another file for the reference, to judge a repacked or damaged one");
  flags().add_option("-f,--file", request_.text_file, "A UTF-8 text to run in place of the built-in one");
  add_count(flags(), "--tokens", options.max_tokens, 2, parity::Options::kMaxTokens,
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

void CheckCommand::add_extended() {
  parity::ExtendedOptions& extended = request_.extended;
  flags().option_defaults()->group("In place of the reference");
  flags().add_flag("--perplexity", extended.perplexity, "Measure the text's perplexity, as llama-perplexity does");
  flags().add_option("--kl-divergence-base", extended.kl_base, "Write llama-perplexity's base file");
  flags()
      .add_flag("--kl-divergence", extended.reads_kl_base, "Read that file and compare, in place of writing it")
      ->needs("--kl-divergence-base");
  flags().add_flag("--force", extended.force, "Replace the base file if it exists")->needs("--kl-divergence-base");
  add_count(flags(), "--chunk", extended.chunk, 4, kMaxTokenCount, "Tokens of a chunk of the text");
  add_count(flags(), "--chunks", extended.max_chunks, 1, kMaxTokenCount, "The most chunks");
  add_count(flags(), "--long", extended.long_context, 2, kMaxTokenCount,
            "Compare with exact mode over this many tokens");
  flags().add_option("--url", extended.endpoint.url, "Compare with this server's logprobs");
  flags().add_option("--url-model", extended.endpoint.model, "That server's name for the model");
  add_real(flags(), "--max-kl", extended.max_kl, "The limit of the mean KL in these comparisons");
  add_real(flags(), "--max-perplexity", extended.max_perplexity, "A limit for the perplexity; 0 is none");
  add_endpoint_flags(flags(), extended.endpoint);
}

int CheckCommand::run(Progress& progress) {
  request_.destination = destination();
  findings_ = run_checks(request_, progress);
  return present(findings_.run, progress);
}

}  // namespace shohin::cli
