#pragma once

#include "conversation/loaded_model.h"
#include "harness/cli/flags.h"
#include "harness/hub/model_source.h"
#include "server/protocol/parsed_request.h"

namespace shohin::cli {

// The flags that serve and chat share: the model, the engine, the template and the defaults of requests.
class ServingFlags {
 public:
  // `slots` is the maximum number of slots when -np is not given.
  ServingFlags(CLI::App& flags, size_t slots, size_t cache_mib);

  EngineOptions& engine_options() { return engine_; }
  std::unique_ptr<LoadedModel> open(Progress& progress) const;
  server::Profiles profiles(const LoadedModel& loaded) const;
  // Loads the weights and runs the self-check. If the check fails, prints the reason and returns null.
  Engine* start_engine(LoadedModel& loaded, Progress& progress) const;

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
