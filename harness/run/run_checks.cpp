#include "harness/run/run_checks.h"

#include <nlohmann/json.hpp>

#include "harness/checkpoint/digest.h"
#include "harness/common/builtin.h"
#include "harness/hub/model_source.h"
#include "harness/parity/published.h"
#include "harness/parity/top_k.h"
#include "harness/record/conditions.h"
#include "harness/soundness/outputs.h"
#include "harness/soundness/weights.h"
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
    if (request.verify) expectation_.emplace(*request.verify);
    if (!request.parity && !request.bench) return;
    model_ = std::make_unique<Model>(source_.open());
    const Tokenizer& tokenizer = tokenizer_.emplace(model_->file());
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
    request_.destination.require_writable();
    progress_.say("hashing " + source_.name());
    identity_ = source_.identify(progress_);
    conditions_.merge(base_conditions(identity_));
    if (plan_) conditions_.merge(engine_conditions(*model_, *plan_));
    const results::Run& run = recorder_.emplace(request_.destination, conditions_, progress_).run();

    if (request_.verify) verify();
    const size_t before_parity = run.checks.size();
    const auto has_failed = [&] {
      return results::overall_verdict(std::span(run.checks).subspan(before_parity)) == Verdict::kFail;
    };
    if (request_.parity) record(soundness::check_weights(model_->file(), progress_));
    // With --base, the user has asked where the damage is.
    if (request_.parity && has_failed() && !base_) {
      record({"parity", Verdict::kSkipped, "the file is damaged"});
    } else if (request_.parity) {
      parity(*request_.parity);
    }
    if (request_.tools) {
      has_failed() ? record({"tools", Verdict::kSkipped, "an earlier check has failed"}) : tools(*request_.tools);
    } else if (request_.is_full_check) {
      record({"tools", Verdict::kSkipped, "left out by --tools-seconds 0"});
    }
    if (request_.bench)
      has_failed() ? record({"bench", Verdict::kSkipped, "a wrong engine has no speed"})
                   : bench(plan_.value(), *request_.bench);
    findings_.run = recorder_->finish(has_failed() ? std::vector<std::string>() : required_rows());
    return std::move(findings_);
  }

 private:
  const Model& base() const { return base_ ? *base_ : *model_; }

  // If the file changed during the run, a check may have mistaken that for a fault in the engine.
  void record(Check check) {
    if (model_) model_->file().require_unchanged();
    if (base_) base_->file().require_unchanged();
    recorder_->record(std::move(check));
  }

  bool judges_perplexity() const { return request_.is_full_check && soundness::can_judge_perplexity(*model_); }

  std::vector<std::string> required_rows() const {
    std::vector<std::string> names;
    if (request_.verify) names.emplace_back("verify");
    if (request_.parity && !extended_)
      names.insert(names.end(),
                   {"model.weights", "model.logits", "parity.blocks", "parity.exact", "parity.logits", "parity.top_k"});
    if (judges_perplexity()) names.emplace_back("model.perplexity");
    return names;
  }

  // When other checks run too, an unlisted file is skipped, so that it does not make the whole run inconclusive.
  void verify() {
    record(model_ && !expectation_->is_pinned() ? expectation_->admit(identity_) : expectation_->verify(identity_));
  }

  void parity(const parity::Options& options) {
    const auto report = [this](Check check) { record(std::move(check)); };
    if (extended_) return extended_->run(options.max_tokens, report);
    std::vector<Check> later;
    parity::run(*model_, base(), request_.engine, options, text_, progress_, report,
                [&](Engine& engine) { later = check_outputs(engine); });
    std::ranges::for_each(later, report);
  }

  // The checks that need the serving engine and no reference.
  std::vector<Check> check_outputs(Engine& engine) {
    const std::vector<Token> text = tokenizer_->encode_prompt(sample_text());
    std::vector<Check> checks = {parity::check_top_k_at_full_vocab(engine, request_.engine, text)};
    if (const checkpoint::Entry* entry = checkpoint::find_by_hash(checkpoint::catalogue(), identity_.sha256);
        entry != nullptr && entry->output) {
      const checkpoint::PublishedOutput& output = *entry->output;
      checks.push_back(parity::check_published(
          engine, output.prompt.empty() ? output.tokens : tokenizer_->encode(output.prompt), output));
    }
    checks.push_back(soundness::check_logits_vary(engine, text));
    if (judges_perplexity()) checks.push_back(soundness::check_perplexity(engine, text, progress_));
    return checks;
  }

  // An error here is this row's result, so that the other checks are not lost.
  void tools(const tools::Options& options) {
    if (conditions_.at("model.synthetic") == "true")
      return record({"tools", Verdict::kSkipped, "random weights call no tools"});
    if (model_->file().find("tokenizer.chat_template") == nullptr)
      return record({"tools", Verdict::kSkipped, "the model has no chat template"});
    std::unique_ptr<Subject> subject;
    Verdict on_error = Verdict::kFail;
    try {
      ChatTemplate(model_->file()).source();
      on_error = Verdict::kInconclusive;
      subject = serve_privately(*model_, request_.engine, 1, tools::Options::kPromptTokens + options.max_tokens, "",
                                progress_);
    } catch (const Error& error) {
      return record({"tools", on_error, fmt::format("the model cannot be served: {}", error.what())});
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
  std::optional<checkpoint::Expectation> expectation_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Model> base_;
  std::optional<Tokenizer> tokenizer_;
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
