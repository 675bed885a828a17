#include "conversation/loaded_model.h"

namespace shohin {

LoadedModel::LoadedModel(Model model, const Planner& planner, std::string_view template_source)
    : model_(std::move(model)),
      plan_(planner(model_)),
      input_processor_(model_.file(), plan_.max_sequence_length, template_source) {}

Engine& LoadedModel::load_weights() {
  if (!engine_) engine_.emplace(model_, plan_);
  return *engine_;
}

}  // namespace shohin
