#include "harness/run_checks.h"

#include <nlohmann/json.hpp>

#include "harness/builtin.h"
#include "harness/checkpoint/digest.h"
#include "harness/checkpoint/manifest.h"
#include "harness/conditions.h"
#include "harness/model_source.h"
#include "harness/speed/llama_bench.h"
#include "platform/strings.h"
#include "results/store.h"
#include "text/tokenizer.h"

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
    text_ = tokenizer.encode_prompt(text);
    parity::check_input(*model_, base(), request.engine, *request.parity, text_);
  }

  Findings run() {
    store_ = std::make_unique<results::Store>(database_path(request_.database));
    progress_.say("hashing " + source_.name());
    identity_ = source_.identify(progress_);
    conditions_.merge(base_conditions(identity_));
    if (plan_) conditions_.merge(engine_conditions(*model_, *plan_));
    results::Run& run =
        findings_.run = {.command = request_.command, .label = request_.label, .conditions = conditions_};
    store_->begin(run);

    if (request_.verify) verify();
    const size_t before_parity = run.checks.size();
    if (request_.parity) parity(*request_.parity);
    if (request_.bench && results::overall_verdict(std::span(run.checks).subspan(before_parity)) == Verdict::kFail) {
      record({"bench", Verdict::kSkipped, "a wrong engine has no speed"});
    } else if (request_.bench) {
      bench(plan_.value(), *request_.bench);
    }
    run.verdict = results::overall_verdict(run.checks);
    store_->finish(run.id, *run.verdict);
    return std::move(findings_);
  }

 private:
  const Model& base() const { return base_ ? *base_ : *model_; }

  void record(Check check) {
    progress_.say(
        fmt::format("{}: {}", check.name, check.name.starts_with("bench.") ? check.reason : name_of(check.verdict)));
    store_->add(findings_.run.id, check);
    findings_.run.checks.push_back(std::move(check));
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
    std::optional<Check> published;
    const checkpoint::Entry* entry = checkpoint::find_by_hash(checkpoint::catalogue(), identity_.sha256);
    parity::run(
        *model_, base(), request_.engine, options, text_, progress_, [this](Check check) { record(std::move(check)); },
        [&](Engine& engine) {
          if (entry == nullptr || !entry->output) return;
          const parity::PublishedOutput& output = *entry->output;
          const auto prompt = output.prompt.empty() ? output.tokens : Tokenizer(model_->file()).encode(output.prompt);
          published = parity::check_published(engine, prompt, output);
        });
    if (published) record(std::move(*published));
  }

  void bench(const Plan& plan, const speed::Options& options) {
    const speed::Measurements measurements = speed::measure(*model_, plan, options, sample_text(), progress_);
    for (Check& check : speed::to_checks(*model_, measurements)) record(std::move(check));
    findings_.llama_bench_json = speed::to_llama_bench(*model_, measurements, findings_.run)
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
  std::unique_ptr<results::Store> store_;
  checkpoint::Identity identity_;
  Findings findings_;
};

}  // namespace

Findings run_checks(const CheckRequest& request, Progress& progress) { return CheckRun(request, progress).run(); }

std::filesystem::path database_path(const std::string& given) {
  const std::string chosen = given.empty() ? environment("SHOHIN_DB") : given;
  return chosen.empty() ? user_data_folder() / "shohin" / "results.db" : std::filesystem::path(chosen);
}

}  // namespace shohin
