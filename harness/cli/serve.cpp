#include <fmt/format.h>

#include "harness/cli/llama_flags.h"
#include "harness/cli/served_identity.h"
#include "harness/cli/serving_flags.h"
#include "harness/record/conditions.h"
#include "platform/strings.h"
#include "results/table.h"
#include "server/log.h"
#include "server/server.h"

namespace shohin::cli {
namespace {

constexpr size_t kDefaultSlots = 8;
constexpr size_t kDefaultCacheMib = 2048;
constexpr size_t kMaxSeconds = 86400;

server::ReasoningFormat reasoning_format_named(const std::string& text) {
  const std::string name = lowercase(text);
  if (name == "auto" || name == "deepseek") return server::ReasoningFormat::kApart;
  if (name == "none") return server::ReasoningFormat::kInContent;
  if (name == "deepseek-legacy") return server::ReasoningFormat::kBoth;
  fail("--reasoning-format is '{}', not auto, deepseek, none or deepseek-legacy", text);
}

class Serve final : public Command {
 public:
  explicit Serve(CLI::App& program)
      : Command(program, "serve", "Serve a model over an OpenAI-compatible API, with llama-server's flags"),
        serving_(flags(), kDefaultSlots, kDefaultCacheMib) {
    flags().add_option("-a,--alias", alias_, "The model's name in /v1/models; by default the file's name");
    add_text(
        flags(), "--reasoning-format",
        "Where reasoning goes: auto puts it in reasoning_content, none in the content, and deepseek-legacy in both",
        [this](const std::string& text) { reasoning_format_ = reasoning_format_named(text); });
    flags().add_flag("--list-devices", lists_devices_, "List the devices and exit, like `shohin devices`");
    add_pin(flags(), pin_);
    flags().option_defaults()->group("Server");
    add_access();
    add_limits();
    add_ignored_llama_flags(flags());
    add_llama_environment(flags());
  }

 private:
  void add_list(const std::string& name, const std::string& description, std::vector<std::string>& list) {
    add_text(flags(), name, description, [name, &list](const std::string& text) {
      const std::vector<std::string_view> items = split(text, ",");
      if (items.empty()) fail("{} is empty", name);
      list.insert(list.end(), items.begin(), items.end());
    })->trigger_on_parse();
  }

  void add_access() {
    server::HttpOptions& http = options_.http;
    flags().add_option("--host", http.host, "The address to listen on")->capture_default_str();
    add_count(flags(), "--port", http.port, 0, 65535, "The port to listen on; 0 picks any free port");
    add_count(flags(), "--bind-timeout", options_.bind_seconds, 0, kMaxSeconds,
              "Seconds to wait for an address that is not up yet, such as a VPN's");
    add_list("--api-key", "Keys that clients must send, separated by commas", options_.api_keys);
    add_text(flags(), "--api-key-file", "A file with one API key per line", [this](const std::string& path) {
      std::ranges::copy(server::read_key_file(path), std::back_inserter(options_.api_keys));
    });
    CLI::Option* key = flags().add_option("--ssl-key-file", http.key_file, "A private key in PEM, for TLS");
    key->needs(flags()
                   .add_option("--ssl-cert-file", http.certificate_file, "The certificate chain in PEM, for TLS")
                   ->needs(key));
    add_list("--cors-origins", "The origins that may make cross-origin requests, separated by commas, or *",
             options_.cors_origins);
    flags().add_flag_callback("--no-webui", [this] { options_.with_page = false; }, "Do not serve the chat page");
  }

  void add_limits() {
    add_count(flags(), "--max-queue", options_.scheduler.queue, 0, 1024,
              "The maximum number of requests that may wait for a slot; further ones get a 429");
    add_count(flags(), "--max-body-bytes", options_.http.body_bytes, 1, size_t{256} << 20,
              "The maximum size of a request body, in bytes");
    add_count(flags(), "--timeout", options_.http.timeout_seconds, 1, kMaxSeconds,
              "Seconds allowed for a request to arrive, and for a client to read what is sent to it");
    add_count(flags(), "--drain-timeout", options_.drain_seconds, 0, kMaxSeconds,
              "Seconds that running requests get to finish after SIGTERM");
    add_real(flags(), "--sse-ping-interval", options_.heartbeat_seconds,
             "Seconds of silence after which a stream gets a keep-alive event")
        ->check(CLI::Range(0.05, 3600.0));
    add_count(flags(), "--prefill-ms", prefill_ms_, 1, 60000,
              "How long a step that includes prefill may delay other streams, in milliseconds");
  }

  int run(Progress& progress) override {
    if (lists_devices_) {
      print_devices(wants_json());
      return kPass;
    }
    if (flags().count("--quiet") > 0) server::log::only_warnings();
    if (const auto ignored = ignored_flags_given(flags()); !ignored.empty()) {
      progress.say(fmt::format("these flags of llama-server change nothing here: {}", fmt::join(ignored, " ")));
    }
    options_.scheduler.prefill_seconds = static_cast<double>(prefill_ms_) / 1000;
    const checkpoint::Expectation expectation(pin_);
    server::Server listening(options_, serving_.engine_options().slots);
    progress.say("listening on " + listening.url());
    const std::unique_ptr<LoadedModel> loaded = serving_.open(progress);
    ServedIdentity identity(loaded->model().file(), expectation);
    if (const auto refusal = identity.refusal(progress)) {
      fmt::print(stderr, "shohin: {}\n", results::printable(*refusal));
      return kFailed;
    }
    results::Conditions conditions = build_conditions();
    conditions.merge(machine_conditions());
    conditions.merge(engine_conditions(loaded->model(), loaded->plan()));
    const server::ServedModel served{
        .name = alias_.empty() ? std::filesystem::path(loaded->model().file().name()).filename().string() : alias_,
        .input_processor = loaded->input_processor(),
        .profiles = serving_.profiles(*loaded),
        .reasoning_format = reasoning_format_,
        .build = build_name(),
        .conditions = conditions,
        .identity = [&identity] { return identity.current(); }};
    Engine* engine = serving_.start_engine(*loaded, progress);
    if (engine == nullptr) return kFailed;
    identity.hash_in_background();
    listening.run(served, *engine, [&] {
      if (wants_json()) print(to_text({{"url", listening.url()}, {"model", served.name}}) + "\n");
    });
    return kPass;
  }

  ServingFlags serving_;
  server::ServerOptions options_;
  checkpoint::Pin pin_;
  std::string alias_;
  server::ReasoningFormat reasoning_format_ = server::ReasoningFormat::kApart;
  size_t prefill_ms_ = 100;
  bool lists_devices_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve(CLI::App& program) { return std::make_unique<Serve>(program); }

}  // namespace shohin::cli
