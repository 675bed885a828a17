#include "harness/subject/subject.h"

#include "harness/hub/model_source.h"
#include "harness/record/conditions.h"
#include "harness/subject/endpoint.h"
#include "text/chat_template.h"

namespace shohin {
namespace {

class WithOwnModel final : public Subject {
 public:
  WithOwnModel(const SubjectOptions& options, size_t streams, size_t tokens, const ModelSource& source,
               Progress& progress)
      : model_(source.open()) {
    const std::string text = options.template_file.empty() ? "" : read_template_file(options.template_file);
    const size_t threads = threads_to_use(options.engine.threads);
    progress.say("hashing " + source.name());
    conditions = base_conditions(source.identify(progress));
    inner_ = options.reference ? open_reference_subject(model_, threads, text)
                               : serve_privately(model_, options.engine, streams, tokens, text, progress);
    conditions.merge(inner_->conditions);
  }

  Answer chat(Json body, const std::function<bool()>& give_up) const override {
    Answer answer = inner_->chat(std::move(body), give_up);
    model_.file().require_unchanged();  // Otherwise a changed file would be stored as a server error.
    return answer;
  }

 private:
  Model model_;
  std::unique_ptr<Subject> inner_;
};

}  // namespace

std::unique_ptr<Subject> open_subject(const SubjectOptions& options, size_t streams, size_t tokens,
                                      Progress& progress) {
  if (!options.endpoint.url.empty()) return std::make_unique<Endpoint>(options.endpoint, progress);
  return std::make_unique<WithOwnModel>(options, streams, tokens, ModelSource(options.model, progress), progress);
}

}  // namespace shohin
