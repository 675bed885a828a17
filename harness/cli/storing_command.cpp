#include "harness/cli/storing_command.h"

#include "results/report.h"
#include "results/run_json.h"

namespace shohin::cli {

StoringCommand::StoringCommand(CLI::App& program, const std::string& name, const std::string& description)
    : Command(program, name, description), destination_{name} {
  add_database(flags(), destination_.database);
  add_note(flags(), "--label", destination_.label, "A note of up to 1000 bytes to store with the run");
}

void StoringCommand::note_error(std::string_view cause) noexcept {
  if (reports_) reports_->write_error(cause);
}

int StoringCommand::present(const results::Run& run, Progress& progress, bool inconclusive_fails) {
  if (run.unstored.empty()) progress.say(fmt::format("stored as run {} in {}", run.id, destination_.path().string()));
  show(run);
  if (reports_) reports_->write(run, inconclusive_fails);
  if (!run.unstored.empty()) fail("run {} is printed in full and stored only in part: {}", run.id, run.unstored);
  if (run.verdict == results::Verdict::kPass) return kPass;
  return run.verdict == results::Verdict::kFail ? kFailed : kInconclusive;
}

void StoringCommand::show(const results::Run& run) {
  wants_json() ? print_json(results::to_json(run)) : print(results::format_run(run));
}

void add_note(CLI::App& flags, const std::string& name, std::string& note, const std::string& description) {
  add_text(flags, name, description, [name, &note](const std::string& text) {
    constexpr size_t kMaxNoteBytes = 1000;
    if (text.size() > kMaxNoteBytes) fail("{} has {} bytes; the limit is {}", name, text.size(), kMaxNoteBytes);
    note = text;
  });
}

void add_endpoint_flags(CLI::App& flags, EndpointOptions& options) {
  const std::string usual = flags.option_defaults()->get_group();
  flags.option_defaults()->group("Another server");
  flags.add_option("--api-key-env", options.key_variable, "The environment variable that holds the server's API key")
      ->capture_default_str();
  flags.add_option("--extra-body", options.extra_body, "A JSON object of fields for every request; null removes one");
  add_note(flags, "--runtime", options.runtime, "The server's name in the results, such as \"LM Studio 0.4\"");
  flags.add_option("--checkpoint", options.checkpoint,
                   "The file or MLX folder that the server runs, so that its hash can be stored");
  flags.add_flag("--same-machine", options.same_machine,
                 "The server runs on this machine, so store this machine's conditions with the run");
  add_count(flags, "--timeout", options.silence_seconds, 1, 86400, "Seconds of silence before a request fails");
  flags.option_defaults()->group(usual);
}

void add_subject_flags(CLI::App& flags, SubjectOptions& options, bool with_reference) {
  add_text(flags, "-m,--model", "A GGUF file or a name, by default mame; with --url, the server's name for its model",
           [&options](const std::string& name) { options.model = options.endpoint.model = name; });
  flags.add_option("--chat-template-file", options.template_file, "A Jinja template in place of the model's");
  add_engine_flags(flags, options.engine, with_reference ? &options.reference : nullptr);
  CLI::Option* url = flags
                         .add_option("--url", options.endpoint.url,
                                     "The URL of an OpenAI-compatible server to use instead of Shohin's engine")
                         ->group("Another server");
  for (const char* ours : {"--chat-template-file", "--backend", "--n-gpu-layers", "--place", "--threads", "--ctx-size"})
    url->excludes(ours);
  add_endpoint_flags(flags, options.endpoint);
  for (const char* theirs : {"--extra-body", "--runtime", "--checkpoint"}) flags.get_option(theirs)->needs(url);
}

}  // namespace shohin::cli
