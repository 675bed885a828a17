#pragma once

#include "harness/cli/flags.h"
#include "harness/hub/model_source.h"
#include "server/protocol/parsed_request.h"

namespace shohin::cli {

// A model that is ready to talk, but for its engine.
struct ServingModel {
  ServingModel(const ModelSource& source, const std::function<Plan(const Model&)>& make,
               std::string_view template_source);

  Model model;
  Plan plan;
  InputProcessor input_processor;
};

// The flags that serve and chat share: the model, the engine, the template and the defaults of requests.
class ServingFlags {
 public:
  // `slots` is the most that are taken unless -np says otherwise.
  ServingFlags(CLI::App& flags, size_t slots, size_t cache_mib);

  EngineOptions& engine_options() { return engine_; }
  std::unique_ptr<ServingModel> open(Progress& progress) const;
  server::Profiles profiles(const ServingModel& serving_model) const;
  // Loads the weights and holds the kernels against the reference. Null if they are wrong, which is then reported.
  std::unique_ptr<Engine> start_engine(const ServingModel& serving_model, Progress& progress) const;

 private:
  void add_sizes();
  void add_drafts();
  void add_sampling();
  void add_reasoning();
  void add_profiles();
  void add_field(const std::string& names, const std::string& field, const std::string& description);
  std::string model_name() const;
  Plan plan_for(const Model& model) const;

  CLI::App& flags_;
  std::string model_;
  std::string hub_repo_;
  std::string hub_file_;
  std::string template_file_;
  EngineOptions engine_;
  size_t logical_batch_ = EngineOptions::kMaxBatch;
  size_t cache_mib_;
  bool chooses_slots_ = true;
  bool skips_self_check_ = false;
  std::optional<bool> thinking_;
  std::optional<size_t> reasoning_budget_;
  Json fields_ = Json::object();
  Json profiles_ = Json::object();
};

}  // namespace shohin::cli
