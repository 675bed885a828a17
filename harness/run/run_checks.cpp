#include "harness/run/run_checks.h"

#include <nlohmann/json.hpp>

#include "harness/checkpoint/digest.h"
#include "harness/checkpoint/manifest.h"
#include "harness/common/builtin.h"
#include "harness/hub/model_source.h"
#include "harness/parity/published.h"
#include "harness/record/conditions.h"
#include "harness/speed/llama_bench.h"
#include "platform/strings.h"
#include "text/chat_template.h"

namespace shohin {
namespace {

using results::Check;
using results::Verdict;

std::string_view sample_text() { return as_text(builtin_file("sample_text.txt")); }

// The constructor reads and checks all input, so that a mistake shows before the long work and leaves no run behind.
class CheckRun {
 public:
  CheckRun(const CheckRequest& request, Progress& progress)
      : request_(request), progress_(progress), source_(request.model, progress) {
    if (request.verify) read_expectations(*request.verify);
    if (!request.parity && !request.bench) return;
    model_ = std::make_unique<Model>(source_.open());
    const Tokenizer tokenizer(model_->file());
    plan_ =
        request.bench ? speed::plan_for(*model_, request.engine, *request.bench) : make_plan(*model_, request.engine);
    plan_->require_memory();
    if (!request.parity) return;
    if (!request.base.empty()) {
      const ModelSource base_source(request.base, progress);
      base_ = std::make_unique<Model>(base_source.open());
      conditions_["parity.base_sha256"] = base_source.identify(progress).sha256;
    }
    const std::string text =
        request.text_file.empty() ? std::string(sample_text()) : read_file(request.text_file, Tokenizer::kMaxTextBytes);
    conditions_["parity.text_sha256"] = checkpoint::sha256(bytes_of(text));
    if (request.extended.any()) {
      extended_.emplace(*model_, base(), request.engine, request.extended, text, progress);
      conditions_.merge(extended_->conditions());
      return;
    }
    text_ = tokenizer.encode_prompt(text);
    parity::check_input(*model_, base(), request.engine, *request.parity, text_);
  }

  Findings run() {
    // A database that cannot be used shows before a long hash.
    results::Store(request_.destination.path()).list(1);
    progress_.say("hashing " + source_.name());
    identity_ = source_.identify(progress_);
    conditions_.merge(base_conditions(identity_));
    if (plan_) conditions_.merge(engine_conditions(*model_, *plan_));
    const results::Run& run = recorder_.emplace(request_.destination, conditions_, progress_).run();

    if (request_.verify) verify();
    const size_t before_parity = run.checks.size();
    const auto is_wrong = [&] {
      return results::overall_verdict(std::span(run.checks).subspan(before_parity)) == Verdict::kFail;
    };
    if (request_.parity) parity(*request_.parity);
    if (request_.tools)
      is_wrong() ? record({"tools", Verdict::kSkipped, "the engine is wrong already"}) : tools(*request_.tools);
    if (request_.bench)
      is_wrong() ? record({"bench", Verdict::kSkipped, "a wrong engine has no speed"})
                 : bench(plan_.value(), *request_.bench);
    findings_.run = recorder_->finish();
    return std::move(findings_);
  }

 private:
  const Model& base() const { return base_ ? *base_ : *model_; }

  // A check may have taken a changed file for a fault of the engine's.
  void record(Check check) {
    if (model_) model_->file().require_unchanged();
    if (base_) base_->file().require_unchanged();
    recorder_->record(std::move(check));
  }

  void read_expectations(const CheckRequest::Verification& verification) {
    if (!verification.manifest.empty()) {
      expected_ = checkpoint::parse_manifest(read_file(verification.manifest, checkpoint::kMaxManifestBytes),
                                             verification.manifest);
      expected_by_ = verification.manifest;
    } else if (!verification.sha256.empty()) {
      const std::string hash = lowercase(trim(verification.sha256));
      if (!checkpoint::is_hex(hash, 64)) fail("--sha256 is {}, not 64 hexadecimal digits", hash);
      expected_ = {{.file = std::filesystem::path(source_.name()).filename(), .sha256 = hash}};
      expected_by_ = "--sha256";
    }
  }

  void verify() {
    if (!expected_.empty()) return record(checkpoint::verify(identity_, expected_, expected_by_));
    Check check = checkpoint::verify(identity_, checkpoint::catalogue(), "the catalogue");
    // Most of a user's own files are in no catalogue, and that says nothing against the other checks.
    if (check.verdict == Verdict::kInconclusive && model_) check.verdict = Verdict::kSkipped;
    if (check.verdict != Verdict::kPass) check.reason += "; to pin it, give --sha256 or --manifest";
    record(std::move(check));
  }

  void parity(const parity::Options& options) {
    if (extended_) return extended_->run(options.max_tokens, [this](Check check) { record(std::move(check)); });
    std::optional<Check> published;
    const checkpoint::Entry* entry = checkpoint::find_by_hash(checkpoint::catalogue(), identity_.sha256);
    parity::run(
        *model_, base(), request_.engine, options, text_, progress_, [this](Check check) { record(std::move(check)); },
        [&](Engine& engine) {
          if (entry == nullptr || !entry->output) return;
          const checkpoint::PublishedOutput& output = *entry->output;
          const auto prompt = output.prompt.empty() ? output.tokens : Tokenizer(model_->file()).encode(output.prompt);
          published = parity::check_published(engine, prompt, output);
        });
    if (published) record(std::move(*published));
  }

  // A model that cannot chat is no reason to lose the other checks.
  void tools(const tools::Options& options) {
    if (conditions_.at("model.synthetic") == "true")
      return record({"tools", Verdict::kSkipped, "random weights call no tools"});
    std::unique_ptr<Subject> subject;
    try {
      ChatTemplate(model_->file()).source();
      subject = serve_privately(*model_, request_.engine, 1, tools::Options::kPromptTokens + options.max_tokens, "",
                                progress_);
    } catch (const Error& error) {
      return record({"tools", Verdict::kSkipped, error.what()});
    }
    for (Check& check :
         tools::check_tools(*subject, tools::load_suite(tools::default_suite(conditions_)), options, progress_))
      record(std::move(check));
  }

  void bench(const Plan& plan, const speed::Options& options) {
    const speed::Measurements measurements = speed::measure(*model_, plan, options, sample_text(), progress_);
    for (Check& check : speed::to_checks(*model_, measurements)) record(std::move(check));
    findings_.profiles = speed::describe_profiles(measurements);
    findings_.llama_bench_json = speed::to_llama_bench(*model_, measurements, recorder_->run())
                                     .dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  const CheckRequest& request_;
  Progress& progress_;
  ModelSource source_;
  std::vector<checkpoint::Entry> expected_;
  std::string expected_by_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Model> base_;
  std::optional<Plan> plan_;
  std::vector<Token> text_;
  results::Conditions conditions_;
  std::optional<parity::ExtendedParity> extended_;
  std::optional<Recorder> recorder_;
  checkpoint::Identity identity_;
  Findings findings_;
};

}  // namespace

Findings run_checks(const CheckRequest& request, Progress& progress) { return CheckRun(request, progress).run(); }

}  // namespace shohin
