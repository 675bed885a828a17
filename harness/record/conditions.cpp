#include "harness/record/conditions.h"

#include "harness/checkpoint/digest.h"
#include "harness/sensors/sensors.h"
#include "harness/synth/blueprint.h"
#include "platform/machine.h"

namespace shohin {
namespace {

template <class T>
std::string or_unknown(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : results::kUnknown;
}

}  // namespace

std::string build_name() { return fmt::format("shohin {} ({})", version(), commit()); }

std::string machine_name() {
  return environment("SHOHIN_MACHINE").empty() ? machine::host_name() : environment("SHOHIN_MACHINE");
}

// The id is hashed, because the system's own machine id is meant to stay private.
std::string machine_id() {
  std::string identity = environment("SHOHIN_MACHINE");
  if (identity.empty()) {
    const std::string installation = machine::installation_id().value_or("");
    identity = (installation.empty() ? machine::host_name() : installation) + machine::cpu_name().value_or("");
  }
  return checkpoint::sha256(bytes_of("shohin " + identity)).substr(0, 16);
}

results::Conditions build_conditions() {
  return {{"shohin.version", std::string(version())},
          {"shohin.commit", std::string(commit())},
          {"shohin.compiler", __VERSION__}};
}

results::Conditions machine_conditions() {
  results::Conditions conditions = {{"machine.id", machine_id()},
                                    {"machine.name", machine_name()},
                                    {"machine.host", machine::host_name()},
                                    {"machine.os", machine::operating_system()},
                                    {"machine.cpu", or_unknown(machine::cpu_name())},
                                    {"machine.cores", std::to_string(machine::usable_cores())},
                                    {"machine.governor", or_unknown(machine::cpu_governor())},
                                    {"machine.load", or_unknown(machine::load_average())},
                                    {"machine.memory_bytes", or_unknown(machine::total_memory())},
                                    {"machine.available_bytes", or_unknown(machine::available_memory())}};
  conditions.merge(Sensors().conditions());
  return conditions;
}

results::Conditions file_conditions(const checkpoint::Identity& identity) {
  results::Conditions conditions = {{"model.name", identity.file},
                                    {"model.bytes", std::to_string(identity.bytes)},
                                    {"model.sha256", identity.sha256}};
  if (const checkpoint::Entry* entry = checkpoint::find_by_hash(checkpoint::catalogue(), identity.sha256)) {
    conditions["model.catalogued_as"] = entry->file.ends_with(".gguf") ? entry->file : entry->repo;
  }
  return conditions;
}

results::Conditions base_conditions(const checkpoint::Identity& identity) {
  results::Conditions conditions = build_conditions();
  conditions.merge(machine_conditions());
  conditions.merge(file_conditions(identity));
  return conditions;
}

results::Conditions model_conditions(const Model& model) {
  return {{"model.architecture", model.config().architecture},
          {"model.type", std::string(gguf::info(model.main_type()).name)},
          {"model.parameters", std::to_string(model.parameters())},
          {"model.rotation", std::to_string(model.hadamard().version)},
          {"model.synthetic", model.file().find(synth::kSyntheticKey) != nullptr ? "true" : "false"}};
}

results::Conditions engine_conditions(const Model& model, const Plan& plan) {
  results::Conditions conditions = {{"engine.placement", plan.placement.description()},
                                    {"engine.cpu_kernels", plan.cpu_kernels->name},
                                    {"engine.threads", std::to_string(plan.threads)},
                                    {"engine.context", std::to_string(plan.context)},
                                    {"engine.batch", std::to_string(plan.cache_config.max_batch_tokens)},
                                    {"engine.kv_type", plan.kv_types()}};
  conditions.merge(model_conditions(model));
  if (plan.gpu) {
    results::Conditions sensed = Sensors(plan.gpu->device.name).conditions();
    std::erase_if(sensed, [](const auto& condition) { return !condition.first.starts_with("gpu."); });
    conditions.merge(sensed);
    conditions.insert({{"engine.gpu_kernels", std::string(plan.gpu->kernels())},
                       {"gpu.name", plan.gpu->device.name},
                       {"gpu.driver", plan.gpu->device.driver},
                       {"gpu.api", plan.gpu->device.api_version},
                       {"gpu.software", plan.gpu->device.software ? "true" : "false"}});
    if (plan.gpu->tuning != "auto")
      conditions["engine.gpu_tuning"] = plan.gpu->pins_tuning() ? "pinned" : plan.gpu->tuning;
  }
  return conditions;
}

}  // namespace shohin
