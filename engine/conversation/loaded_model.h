#pragma once

#include <functional>
#include <optional>

#include "conversation/input_processor.h"
#include "runtime/engine.h"

namespace shohin {

// Everything that it takes to generate text with one model. The server, the harness and the library all load a model
// through this class.
//
// Loading has two stages. The constructor plans the memory and reads the tokenizer and the chat template, which is
// quick. The caller can then print the plan and check its own settings before load_weights() does the slow part.
class LoadedModel {
 public:
  using Planner = std::function<Plan(const Model&)>;

  // A non-empty `template_source` replaces the model's chat template.
  LoadedModel(Model model, const Planner& planner, std::string_view template_source = {});
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const Model& model() const { return model_; }
  const Plan& plan() const { return plan_; }
  const InputProcessor& input_processor() const { return input_processor_; }

  // Loads the weights on the first call, and returns the same engine on every call.
  Engine& load_weights();

 private:
  Model model_;
  Plan plan_;
  InputProcessor input_processor_;
  std::optional<Engine> engine_;
};

}  // namespace shohin
