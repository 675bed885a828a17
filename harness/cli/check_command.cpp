#include "harness/cli/check_command.h"

namespace shohin::cli {

CheckCommand::CheckCommand(CLI::App& program, const std::string& name, const std::string& description)
    : StoringCommand(program, name, description) {
  add_model(flags(), request_.model);
}

void CheckCommand::add_verify() { add_pin(flags(), request_.verify.emplace()); }

parity::Options& CheckCommand::add_parity() {
  parity::Options& options = request_.parity.emplace();
  flags().add_option(
      "--base", request_.base,
      "The original GGUF file, which the reference runs, to check a repacked or damaged model against it");
  flags().add_option("-f,--file", request_.text_file, "A UTF-8 text to run in place of the built-in one");
  add_count(flags(), "--tokens", options.max_tokens, 2, parity::Options::kMaxTokens,
            "The maximum number of tokens for parity.exact and parity.logits");
  add_count(flags(), "--budget", options.budget_seconds, 1, 1'000'000,
            "The time that the reference may spend on parity.exact and parity.logits, in seconds");
  return options;
}

speed::Options& CheckCommand::add_bench(speed::Options defaults) {
  speed::Options& options = request_.bench.emplace(std::move(defaults));
  add_counts(flags(), "-p,--n-prompt", options.prompts, "Prompt lengths to time; 0 for none");
  add_counts(flags(), "-n,--n-gen", options.generations, "Generation lengths to time; 0 for none");
  add_count(flags(), "-r,--repetitions", options.repeats, 1, speed::Options::kMaxRepeats,
            "The number of repetitions of each test");
  return options;
}

void CheckCommand::add_engine() { add_engine_flags(flags(), request_.engine); }

void CheckCommand::add_extended() {
  parity::ExtendedOptions& extended = request_.extended;
  flags().option_defaults()->group("Comparisons that replace the scalar reference");
  flags().add_flag("--perplexity", extended.perplexity, "Measure the text's perplexity, as llama-perplexity does");
  flags().add_option("--kl-divergence-base", extended.kl_base,
                     "The file of base logits to write, in llama-perplexity's format");
  flags()
      .add_flag("--kl-divergence", extended.reads_kl_base,
                "Compare with the --kl-divergence-base file instead of writing it")
      ->needs("--kl-divergence-base");
  flags()
      .add_flag("--force", extended.force, "Replace the --kl-divergence-base file if it exists")
      ->needs("--kl-divergence-base");
  add_count(flags(), "--chunk", extended.chunk, 4, kMaxTokenCount,
            "The number of tokens per chunk of the text, for perplexity and KL divergence");
  add_count(flags(), "--chunks", extended.max_chunks, 1, kMaxTokenCount,
            "The maximum number of chunks to process; by default all");
  add_count(flags(), "--long", extended.long_context, 2, kMaxTokenCount,
            "Compare with the engine's exact (f32) mode over a context of this many tokens");
  flags().add_option("--url", extended.endpoint.url, "Compare with this server's logprobs");
  flags().add_option("--url-model", extended.endpoint.model, "The model name to send to the server at --url");
  add_real(flags(), "--max-kl", extended.max_kl,
           "The maximum mean KL divergence for --kl-divergence, --long and --url");
  add_real(flags(), "--max-perplexity", extended.max_perplexity, "The maximum perplexity that passes; 0 is no limit");
  add_endpoint_flags(flags(), extended.endpoint);
}

int CheckCommand::run(Progress& progress) {
  request_.destination = destination();
  findings_ = run_checks(request_, progress);
  return present(findings_.run, progress);
}

}  // namespace shohin::cli
