#include "harness/conditions.h"

#include "harness/synth/blueprint.h"
#include "platform/machine.h"

namespace shohin {
namespace {

template <class T>
std::string or_unknown(const std::optional<T>& value) {
  return value ? fmt::format("{}", *value) : results::kUnknown;
}

}  // namespace

results::Conditions base_conditions(const checkpoint::Identity& identity) {
  return {{"shohin.version", std::string(version())},
          {"shohin.commit", std::string(commit())},
          {"shohin.compiler", __VERSION__},
          {"machine.host", machine::host_name()},
          {"machine.os", machine::operating_system()},
          {"machine.cpu", or_unknown(machine::cpu_name())},
          {"machine.cores", std::to_string(machine::usable_cores())},
          {"machine.governor", or_unknown(machine::cpu_governor())},
          {"machine.load", or_unknown(machine::load_average())},
          {"machine.memory_bytes", or_unknown(machine::total_memory())},
          {"machine.available_bytes", or_unknown(machine::available_memory())},
          {"model.name", identity.file},
          {"model.bytes", std::to_string(identity.bytes)},
          {"model.sha256", identity.sha256}};
}

results::Conditions engine_conditions(const Model& model, const Plan& plan) {
  results::Conditions conditions = {
      {"model.architecture", model.config().architecture},
      {"model.type", std::string(gguf::info(model.main_type()).name)},
      {"model.parameters", std::to_string(model.parameters())},
      {"model.rotation", std::to_string(model.rotation().version)},
      {"model.synthetic", model.file().find(synth::kSyntheticKey) != nullptr ? "true" : "false"},
      {"engine.placement", plan.placement.description()},
      {"engine.cpu_kernels", plan.cpu_kernels->name},
      {"engine.threads", std::to_string(plan.threads)},
      {"engine.context", std::to_string(plan.context)},
      {"engine.batch", std::to_string(plan.capacity.batch_rows)},
      {"engine.kv_type", plan.kv_types()}};
  if (plan.gpu) {
    conditions.insert({{"engine.gpu_kernels", std::string(plan.gpu->kernels())},
                       {"gpu.name", plan.gpu->device.name},
                       {"gpu.driver", plan.gpu->device.driver},
                       {"gpu.api", plan.gpu->device.api_version},
                       {"gpu.software", plan.gpu->device.software ? "true" : "false"}});
  }
  return conditions;
}

}  // namespace shohin
